//! The few styles that the screen uses. They are the terminal's own colours on its own
//! background, so that light and dark palettes both work, and none carries meaning by colour alone.

use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

use crate::engine::Stage;
use crate::ui::inert;

pub const FAINT: Style = Style::new().dim();
pub const PROVISIONAL: Style = Style::new().dim().italic();
pub const SELECTED: Style = Style::new().reversed();

#[derive(Clone, Copy)]
pub struct Theme {
    pub colour: bool,
}

impl Theme {
    pub fn from_env() -> Self {
        Self {
            colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
        }
    }

    pub(super) fn accent(self) -> Style {
        self.tint(Color::Magenta).bold()
    }

    pub(super) fn spoken(self) -> Style {
        if self.colour {
            self.tint(Color::Magenta)
        } else {
            Style::new().underlined()
        }
    }

    pub(super) fn trouble(self) -> Style {
        self.tint(Color::Red).bold()
    }

    /// Keys with what they do, as many as fit.
    pub(super) fn hints(self, hints: &[(&'static str, &'static str)], width: u16) -> Line<'static> {
        let mut line = Line::default();
        for (key, what) in hints {
            if line.width() + key.chars().count() + what.len() < width.into() {
                line.extend([
                    Span::styled(*key, self.accent()),
                    Span::styled(format!(" {what}  "), FAINT),
                ]);
            }
        }
        line
    }

    fn tint(self, colour: Color) -> Style {
        if self.colour {
            Style::new().fg(colour)
        } else {
            Style::new()
        }
    }
}

/// Outside text as wrapped lines. `marker` opens the first, and the rest hang under it.
pub fn wrapped(marker: &str, text: &str, width: u16, style: Style) -> Vec<Line<'static>> {
    let (text, hang) = (inert(text), " ".repeat(marker.chars().count()));
    let options = textwrap::Options::new(width.max(8).into())
        .initial_indent(marker)
        .subsequent_indent(&hang);
    // First fit, so that words already on screen stay put as more stream in.
    let lines = textwrap::wrap(
        &text,
        options.wrap_algorithm(textwrap::WrapAlgorithm::FirstFit),
    );
    lines
        .into_iter()
        .map(|line| Line::styled(line.into_owned(), style))
        .collect()
}

/// What the planner is doing, with a bar only where the amount is really known.
pub fn describe(stage: Stage) -> String {
    match stage {
        Stage::Reading { done, total } => {
            let filled = 12 * done / total.max(1);
            format!(
                "Reading {}{} {done} of {total} tokens",
                "█".repeat(filled),
                "░".repeat(12 - filled)
            )
        }
        stage => stage.to_string(),
    }
}
