//! Drawing the play screen. A wide terminal has the picture beside the story, and a narrow one above it.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Max};
use ratatui::layout::{Flex, Layout, Margin, Rect, Size};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Padding, Paragraph};

use super::Common;
use super::pictures::Subject;
use super::play::{Answer, Play};
use super::theme::{FAINT, describe, wrapped};
use super::transcript::Transcript;
use crate::campaign::MediaKind;
use crate::story::{Entry, EntryId, Kind, Manner, Record, Shot, StepId};

const WIDE_FROM_COLUMNS: u16 = 110;
/// Longer lines are hard to read.
const STORY_COLUMNS: u16 = 88;
const SIDE_COLUMNS: u16 = 96;
const GAP: u16 = 3;

const HINTS: [(&str, &str); 7] = [
    ("F1", "help"),
    ("Tab", "do/say/story"),
    ("^R", "retry"),
    ("^Z", "undo"),
    ("F2", "record"),
    ("^L", "campaigns"),
    ("^C", "quit"),
];

struct Areas {
    story: Rect,
    picture: Rect,
    here: Rect,
}

pub fn draw(frame: &mut Frame, play: &mut Play, common: &mut Common) {
    if play.pager.is_some() {
        return draw_pager(frame, play, common);
    }
    let [page] = frame
        .area()
        .inner(Margin::new(1, 0))
        .layout(&Layout::horizontal([Max(STORY_COLUMNS + GAP + SIDE_COLUMNS)]).flex(Flex::Center));
    let input_rows = play.line.rows(page.width.saturating_sub(4)) + 2;
    let [header, body, input, hints] = page.layout(&Layout::vertical([
        Length(1),
        Fill(1),
        Length(input_rows),
        Length(1),
    ]));
    let areas = arrange(body, common);
    let in_view = draw_story(frame, areas.story, play, common);
    draw_scene(frame, &areas, in_view, play, common);
    draw_header(frame, header, in_view, play, common);
    draw_input(frame, input, play, common);
    let busy = [("Esc", "cancel")]
        .into_iter()
        .filter(|_| play.draft.is_some());
    frame.render_widget(
        common
            .theme
            .hints(&busy.chain(HINTS).collect::<Vec<_>>(), hints.width),
        hints,
    );
}

/// The record has the chosen character's portrait beside it.
fn draw_pager(frame: &mut Frame, play: &mut Play, common: &mut Common) {
    let Some(pager) = &mut play.pager else { return };
    let room = Size::new(
        frame.area().width / 3,
        frame.area().height.saturating_sub(2),
    );
    let size = if pager.portraits.is_empty() {
        Size::ZERO
    } else {
        common.pictures.square_within(room)
    };
    let [sheet, side] = frame
        .area()
        .layout(&Layout::horizontal([Fill(1), Length(size.width)]).spacing(size.width.min(1)));
    pager.draw(frame, sheet, common.theme);
    if let Some(kind) = pager.portrait().filter(|_| size.width > 0) {
        let subject = Subject {
            campaign: play.name.clone(),
            scene: vec![StepId::FIRST],
            kind,
            size,
        };
        let area = Rect::from((side.inner(Margin::new(0, 1)).as_position(), size));
        draw_picture(frame, area, subject, play, common, "No portrait yet");
    }
}

fn draw_picture(
    frame: &mut Frame,
    area: Rect,
    subject: Subject,
    play: &Play,
    common: &mut Common,
    otherwise: &str,
) {
    let campaign = play.campaign.clone();
    if !common.pictures.draw(frame, area, subject, move |subject| {
        campaign.lock().latest(&subject.scene, subject.kind)
    }) {
        let frame_only = Block::bordered()
            .border_type(BorderType::Rounded)
            .padding(Padding::top(area.height.saturating_sub(3) / 2));
        frame.render_widget(
            Paragraph::new(otherwise)
                .centered()
                .block(frame_only)
                .style(FAINT),
            area,
        );
    }
}

fn arrange(body: Rect, common: &Common) -> Areas {
    let fit = |width, height| {
        common
            .pictures
            .size_within(Size::new(width, height), common.painting)
    };
    if body.width >= WIDE_FROM_COLUMNS {
        let story_columns = STORY_COLUMNS.min(body.width * 11 / 20);
        let [story, side] = body
            .inner(Margin::new(0, 1))
            .layout(&Layout::horizontal([Length(story_columns), Fill(1)]).spacing(GAP));
        let picture = Rect::from((side.as_position(), fit(side.width, side.height * 3 / 5)));
        let [_, here] = side.layout(&Layout::vertical([
            Length(picture.height + picture.height.min(1)),
            Fill(1),
        ]));
        return Areas {
            story,
            picture,
            here,
        };
    }
    let size = fit(body.width * 3 / 5, body.height * 9 / 20);
    let [band, story] =
        body.layout(&Layout::vertical([Length(size.height.max(1)), Fill(1)]).spacing(1));
    let [picture, here] =
        band.layout(&Layout::horizontal([Length(size.width), Fill(1)]).spacing(size.width.min(2)));
    Areas {
        story,
        picture,
        here,
    }
}

/// Gives the number of the saved turn whose scene belongs on screen; 0 if there is none.
fn draw_story(frame: &mut Frame, area: Rect, play: &mut Play, common: &Common) -> usize {
    let mut footer: Vec<_> = common
        .notices
        .iter()
        .flat_map(|notice| wrapped("· ", notice, area.width, FAINT))
        .collect();
    footer.extend(match &play.answer {
        Some(Answer::Fine(text)) => wrapped("· ", text, area.width, Style::new().italic()),
        Some(Answer::Trouble(text)) => wrapped("! ", text, area.width, common.theme.trouble()),
        None => Vec::new(),
    });
    let rows = std::mem::take(&mut play.scroll);
    let transcript = Transcript {
        passages: play.passages(),
        record: play.story.record(),
        footer,
        speaking: common.engine.speaker().speaking(),
        size: area.as_size(),
        theme: common.theme,
    };
    let place = transcript.scrolled(play.place, rows);
    frame.render_widget(Paragraph::new(transcript.view(place)), area);
    (play.place, play.page) = (place, (area.height as isize - 2).max(1));
    let turns = play.story.turns().count();
    place.map_or(turns, |place| turns.min(place.passage + 1))
}

fn draw_scene(frame: &mut Frame, areas: &Areas, number: usize, play: &Play, common: &mut Common) {
    let Some(turn) = number
        .checked_sub(1)
        .and_then(|index| play.story.turns().nth(index))
    else {
        return;
    };
    let subject = Subject {
        campaign: play.name.clone(),
        scene: play.story.scene(turn.id),
        kind: MediaKind::Picture,
        size: areas.picture.as_size(),
    };
    let otherwise = if common.painting {
        "Painting…"
    } else {
        "No picture"
    };
    draw_picture(frame, areas.picture, subject, play, common, otherwise);
    frame.render_widget(
        Paragraph::new(who_is_here(
            play.story.record(),
            &turn.shot,
            play.story.turns().count() == number,
            areas.here.as_size(),
        )),
        areas.here,
    );
}

/// The place and the people in the shot: with their looks if those fit, else by name, else on one line.
/// The latest turn has everyone present, and how things stand with them.
fn who_is_here(record: &Record, shot: &Shot, is_latest: bool, size: Size) -> Vec<Line<'static>> {
    let world = record.world();
    let people = if is_latest {
        world.present()
    } else {
        shot.characters.clone()
    };
    let mut entries: Vec<_> = [shot.place]
        .iter()
        .chain(&people)
        .filter_map(|id| record.get(*id))
        .collect();
    entries.dedup_by_key(|entry| entry.id);
    let title = |entry: &&Entry| match (entry.kind, world.hour().filter(|_| is_latest)) {
        _ if entry.id == EntryId::PLAYER => format!("{} (you)", entry.name),
        (Kind::Place, Some(hour)) => format!("{}, {}", entry.name, hour.word()),
        _ => entry.name.clone(),
    };
    let names: Vec<_> = entries.iter().map(title).collect();
    let list = |rows: usize, gap: bool| -> Vec<Line> {
        let describe = |(entry, name): (&&Entry, &String)| {
            let standing = Some(record.standing(entry.id, usize::MAX).join("; "))
                .filter(|standing| is_latest && !standing.is_empty());
            let standing = standing
                .into_iter()
                .flat_map(|standing| wrapped("", &standing, size.width, Style::new()));
            let details = standing
                .chain(wrapped("", &entry.look.descriptor(), size.width, FAINT))
                .take(rows);
            wrapped("", name, size.width, Style::new().bold())
                .into_iter()
                .chain(details)
                .chain(gap.then(Line::default))
        };
        entries.iter().zip(&names).flat_map(describe).collect()
    };
    let choices = [
        list(usize::MAX, true),
        list(usize::MAX, false),
        list(3, false),
        list(2, false),
        list(1, false),
        list(0, false),
    ];
    choices
        .into_iter()
        .find(|lines| lines.len() <= size.height.into())
        .unwrap_or_else(|| wrapped("", &names.join(" · "), u16::MAX, FAINT))
}

fn draw_header(frame: &mut Frame, area: Rect, in_view: usize, play: &Play, common: &Common) {
    let (turns, (take, takes)) = (play.story.turns().count(), play.takes);
    let facts = [
        common
            .engine
            .speaker()
            .is_muted()
            .then(|| "muted".to_owned()),
        (takes > 1 && play.place.is_none()).then(|| format!("take {take} of {takes}")),
        (turns > 0).then(|| {
            if play.place.is_some() {
                format!("turn {in_view} of {turns}")
            } else {
                format!("turn {turns}")
            }
        }),
    ];
    let facts = Line::styled(
        facts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
        FAINT,
    );
    let [title, corner] =
        area.layout(&Layout::horizontal([Fill(1), Length(facts.width() as u16)]).spacing(2));
    frame.render_widget(
        Line::styled(play.name.to_string(), common.theme.accent()),
        title,
    );
    frame.render_widget(facts, corner);
}

fn draw_input(frame: &mut Frame, area: Rect, play: &mut Play, common: &Common) {
    let (label, placeholder) = match play.manner {
        Manner::Say => (" Say ", "What do you say?"),
        Manner::Story => (" Story ", "What happens next?"),
        _ => (" Do ", "What do you do?"),
    };
    let waiting = play.sent.len().saturating_sub(1);
    let work = [
        common.dictation.status().to_owned(),
        describe(common.stage),
        if common.painting {
            "Painting…".to_owned()
        } else {
            String::new()
        },
        if waiting > 0 {
            format!("{waiting} waiting")
        } else {
            String::new()
        },
    ];
    let work: String = work
        .iter()
        .filter(|text| !text.is_empty())
        .map(|text| format!(" {text} "))
        .collect();
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(FAINT)
        .padding(Padding::horizontal(1))
        .title(Line::styled(label, common.theme.accent().not_dim()))
        .title(Line::styled(work, Style::new().not_dim()).right_aligned());
    frame.render_widget(&block, area);
    play.line.draw(frame, block.inner(area), placeholder);
}
