//! Drawing the list of campaigns, and the starters.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Max};
use ratatui::layout::{Flex, Layout, Margin, Rect, Size};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, List, ListItem, ListState, Padding, Paragraph};

use super::Common;
use super::library::{Library, Task};
use super::pictures::Subject;
use super::theme::{FAINT, Theme, describe, wrapped};
use crate::campaign::MediaKind;
use crate::campaign::Summary;
use crate::story::prose;

const PAGE_COLUMNS: u16 = 140;

pub fn draw(frame: &mut Frame, library: &mut Library, common: &mut Common) {
    let theme = common.theme;
    let [page] = frame
        .area()
        .inner(Margin::new(1, 0))
        .layout(&Layout::horizontal([Max(PAGE_COLUMNS)]).flex(Flex::Center));
    let (question, hints): (_, &[_]) = match library.task {
        Task::Browse => (
            "",
            &[
                ("Enter", "play"),
                ("n", "new"),
                ("r", "rename"),
                ("c", "copy"),
                ("d", "delete"),
                ("u", "undelete"),
                ("q", "quit"),
            ],
        ),
        Task::Start => (
            " Or your own ",
            &[
                ("Enter", "begin"),
                ("↑↓", "choose"),
                ("Tab", "length"),
                ("Esc", "campaigns"),
                ("^C", "quit"),
            ],
        ),
        Task::Rename => (" New name ", &[("Enter", "rename"), ("Esc", "back")]),
        Task::Copy => (" Name of the copy ", &[("Enter", "copy"), ("Esc", "back")]),
        Task::Delete => ("", &[("y", "yes"), ("n", "no")]),
    };
    let confirm = library
        .name()
        .filter(|_| library.task == Task::Delete)
        .map(|name| format!("Move \"{name}\" to the trash?"));
    let remark: Vec<_> = confirm
        .iter()
        .chain(&library.remark)
        .flat_map(|text| wrapped("", text, page.width, Style::new().bold()))
        .collect();
    let input_rows = if question.is_empty() {
        0
    } else {
        library.line.rows(page.width.saturating_sub(4)) + 2
    };
    let [header, body, remarks, input, keys] = page.layout(&Layout::vertical([
        Length(2),
        Fill(1),
        Length(remark.len() as u16),
        Length(input_rows),
        Length(1),
    ]));

    let title = if library.task == Task::Start {
        format!("  Choose a story ({})", library.length)
    } else {
        "  Campaigns".to_owned()
    };
    let title = Line::from(vec![
        Span::styled("Talewright", theme.accent()),
        title.into(),
    ]);
    let [heading, progress] =
        header.layout(&Layout::horizontal([Length(title.width() as u16), Fill(1)]).spacing(2));
    frame.render_widget(title, heading);
    frame.render_widget(
        Line::styled(describe(common.stage), FAINT).right_aligned(),
        progress,
    );
    if library.task == Task::Start {
        draw_starters(frame, body, library, theme);
    } else {
        draw_campaigns(frame, body, library, common);
    }
    frame.render_widget(Paragraph::new(remark), remarks);
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(FAINT)
        .padding(Padding::horizontal(1));
    let block = block.title(Line::styled(question, theme.accent().not_dim()));
    frame.render_widget(&block, input);
    library.line.draw(
        frame,
        block.inner(input),
        if library.task == Task::Start {
            "Who are you, and what has gone wrong?"
        } else {
            ""
        },
    );
    frame.render_widget(theme.hints(hints, keys.width), keys);
}

fn draw_starters(frame: &mut Frame, area: Rect, library: &Library, theme: Theme) {
    let items = library.starters.iter().map(|starter| {
        let heading = heading(&starter.title, &starter.genre);
        [heading]
            .into_iter()
            .chain(wrapped(
                "",
                &starter.premise,
                area.width.saturating_sub(2),
                Style::new().not_bold(),
            ))
            .collect()
    });
    draw_list(
        frame,
        area,
        items.collect(),
        library.line.text().is_empty().then_some(library.chosen),
        theme,
    );
}

fn draw_campaigns(frame: &mut Frame, area: Rect, library: &Library, common: &mut Common) {
    let Some((name, summary)) = library.campaigns.get(library.chosen) else {
        return frame.render_widget(
            Line::styled("There are no campaigns yet. Press n to start one.", FAINT),
            area,
        );
    };
    let [list, preview] = area.layout(&Layout::horizontal([Fill(1), Fill(1)]).spacing(3));
    let items = library.campaigns.iter().map(|(name, summary)| {
        let (length, recap) = summary
            .as_ref()
            .map_or(("can't be read".to_owned(), String::new()), |summary| {
                (summary.length(), recap(summary))
            });
        let mut recap = wrapped("", &recap, list.width.saturating_sub(3), FAINT.not_bold());
        if recap.drain(1..).count() > 0 {
            recap[0].push_span("…");
        }
        [vec![heading(&name.to_string(), &length)], recap].concat()
    });
    draw_list(
        frame,
        list,
        items.collect(),
        Some(library.chosen),
        common.theme,
    );

    let size = common
        .pictures
        .size_within(Size::new(preview.width, preview.height / 2), false);
    let (saves, scene) = (
        library.saves.clone(),
        summary
            .as_ref()
            .map(|summary| summary.scene.clone())
            .unwrap_or_default(),
    );
    let subject = Subject {
        kind: MediaKind::Picture,
        campaign: name.clone(),
        scene,
        size,
    };
    let drawn = common.pictures.draw(
        frame,
        Rect::from((preview.as_position(), size)),
        subject,
        move |subject| saves.read(&subject.campaign)?.picture(&subject.scene),
    );
    let [_, below] = preview.layout(&Layout::vertical([
        Length(if drawn { size.height + 1 } else { 0 }),
        Fill(1),
    ]));
    let text = match summary {
        Ok(summary) => summary
            .last_turn
            .as_ref()
            .map_or(&*summary.premise, |turn| turn.narration())
            .to_owned(),
        Err(damage) => format!("{damage:#}"),
    };
    frame.render_widget(
        Paragraph::new(wrapped("", &text, below.width, Style::new())),
        below,
    );
}

/// Where the story stands: a turn's last sentence is its cliffhanger.
fn recap(summary: &Summary) -> String {
    summary
        .last_turn
        .as_ref()
        .and_then(|turn| prose::sentences(turn.narration()).pop())
        .unwrap_or(&summary.premise)
        .to_owned()
}

fn heading(title: &str, aside: &str) -> Line<'static> {
    Line::from(vec![
        Span::styled(prose::one_line(title), Style::new().bold()),
        Span::styled(format!("  {}", prose::one_line(aside)), FAINT),
    ])
}

/// With a blank line after each item, where there is room.
fn draw_list(
    frame: &mut Frame,
    area: Rect,
    mut items: Vec<Vec<Line>>,
    chosen: Option<usize>,
    theme: Theme,
) {
    if items.iter().map(|lines| lines.len() + 1).sum::<usize>() <= area.height.into() {
        items
            .iter_mut()
            .for_each(|lines| lines.push(Line::default()));
    }
    if let Some(lines) = chosen.and_then(|chosen| items.get_mut(chosen)) {
        lines[0].spans[0].style = theme.accent();
    }
    let list = List::new(items.into_iter().map(ListItem::new))
        .highlight_symbol(Line::styled("› ", theme.accent()))
        .highlight_spacing(ratatui::widgets::HighlightSpacing::Always);
    frame.render_stateful_widget(list, area, &mut ListState::default().with_selected(chosen));
}
