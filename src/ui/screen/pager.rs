//! A report that covers the screen: help, the record, branches, the inspector.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Padding, Paragraph};

use super::theme::{FAINT, SELECTED, Theme, wrapped};
use crate::campaign::MediaKind;
use crate::engine::{Row, Sheet};
use crate::media::portrait_prompt;
use crate::story::{Entry, Kind, Record};

const PAGE: isize = 10;

pub struct Pager {
    sheet: Sheet,
    /// The row, where rows offer commands; otherwise the first line in view.
    place: usize,
    /// For each row of the record.
    pub portraits: Vec<Option<MediaKind>>,
}

pub enum Outcome {
    Stay,
    /// With a command for the input line, if one was chosen.
    Close(Option<String>),
}

impl Pager {
    pub fn new(sheet: Sheet) -> Self {
        Self {
            sheet,
            place: 0,
            portraits: Vec::new(),
        }
    }

    pub fn record(record: &Record) -> Self {
        let portrait = |entry: &Entry| {
            (entry.kind == Kind::Character)
                .then(|| MediaKind::portrait(&portrait_prompt(record, entry)))
        };
        Self {
            portraits: [None]
                .into_iter()
                .chain(record.pins().map(portrait))
                .collect(),
            ..Self::new(Sheet::record(record))
        }
    }

    /// Of the chosen row, or of the player while the style is chosen.
    pub fn portrait(&self) -> Option<MediaKind> {
        *self.portraits.get(self.place.max(1))?
    }

    pub fn key(&mut self, key: KeyEvent) -> Outcome {
        match key.code {
            KeyCode::Up | KeyCode::Char('k') => self.scroll(-1),
            KeyCode::Down | KeyCode::Char('j') => self.scroll(1),
            KeyCode::PageUp => self.scroll(-PAGE),
            KeyCode::PageDown | KeyCode::Char(' ') => self.scroll(PAGE),
            KeyCode::Home => self.place = 0,
            KeyCode::End => self.scroll(isize::MAX),
            KeyCode::Enter => {
                return Outcome::Close(self.chosen().and_then(|row| row.offer.clone()));
            }
            KeyCode::Esc | KeyCode::Char('q') | KeyCode::F(_) => return Outcome::Close(None),
            _ => {}
        }
        Outcome::Stay
    }

    pub fn scroll(&mut self, rows: isize) {
        let last = if self.has_offers() {
            self.sheet.rows.len() - 1
        } else {
            usize::MAX
        };
        self.place = self.place.saturating_add_signed(rows).min(last);
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, theme: Theme) {
        let [area, hints] = area.layout(&Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(1),
        ]));
        let title = ratatui::text::Line::styled(
            format!(" {} ", self.sheet.title),
            theme.accent().not_dim(),
        );
        let block = Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(FAINT)
            .title(title)
            .padding(Padding::horizontal(1));
        let (inner, has_offers) = (block.inner(area), self.has_offers());
        let (mut lines, mut chosen_end) = (Vec::new(), 0usize);
        for (index, row) in self.sheet.rows.iter().enumerate() {
            let is_chosen = has_offers && index == self.place;
            let text = row.text.trim_start_matches(' ');
            lines.extend(wrapped(
                &row.text[..row.text.len() - text.len()],
                text,
                inner.width,
                if is_chosen { SELECTED } else { Style::new() },
            ));
            chosen_end = if is_chosen { lines.len() } else { chosen_end };
        }
        let height = usize::from(inner.height);
        let last_top = lines.len().saturating_sub(height);
        if !has_offers {
            self.place = self.place.min(last_top);
        }
        let top = if has_offers {
            chosen_end.saturating_sub(height)
        } else {
            self.place
        };
        let block = if top < last_top {
            block.title_bottom(" more ↓ ")
        } else {
            block
        };
        frame.render_widget(Paragraph::new(lines.split_off(top)).block(block), area);
        let keys = [
            ("Esc", "close"),
            ("↑↓", "move"),
            ("Enter", "put it in the input line"),
        ];
        frame.render_widget(
            theme.hints(&keys[..if has_offers { 3 } else { 2 }], hints.width),
            hints.inner(ratatui::layout::Margin::new(1, 0)),
        );
    }

    fn has_offers(&self) -> bool {
        self.sheet.rows.iter().any(|row| row.offer.is_some())
    }

    fn chosen(&self) -> Option<&Row> {
        self.sheet.rows.get(self.place)
    }
}
