//! The picture on screen. Fitting one to the terminal can take tens of milliseconds, so it is
//! done on another thread, and never holds up a key.

use anyhow::Result;
use image::imageops::FilterType;
use ratatui::Frame;
use ratatui::layout::{Rect, Size};
use ratatui_image::picker::{Picker, ProtocolType};
use ratatui_image::protocol::Protocol;
use ratatui_image::{Image, Resize};

use super::Theme;
use crate::campaign::{MediaKind, Name};
use crate::config::Graphics;
use crate::media::{Worker, decode_png};
use crate::story::StepId;

const PROTOCOLS: [(Graphics, ProtocolType); 4] = [
    (Graphics::Kitty, ProtocolType::Kitty),
    (Graphics::Sixel, ProtocolType::Sixel),
    (Graphics::Iterm2, ProtocolType::Iterm2),
    (Graphics::Halfblocks, ProtocolType::Halfblocks),
];

/// Which picture, at what size.
#[derive(Clone, PartialEq)]
pub struct Subject {
    pub campaign: Name,
    /// The last of these steps that has such a picture gives it.
    pub scene: Vec<StepId>,
    pub kind: MediaKind,
    pub size: Size,
}

/// A subject's picture, ready to draw, or `None` if it has none.
pub struct Fitted(Subject, Option<Protocol>);

type Fetch = Box<dyn FnOnce(&Subject) -> Result<Option<Vec<u8>>> + Send>;

pub struct Pictures {
    worker: Option<Worker<(Subject, Fetch)>>,
    /// Columns to a row of a picture twice as wide as it is high.
    columns_per_row: f32,
    asked: Option<Subject>,
    /// Stays until the next is ready, so that scrolling doesn't flicker.
    shown: Option<Fitted>,
    has_had_one: bool,
}

/// Asks the terminal what it can show. Half-blocks are nothing but colour, so without colour there are none.
pub fn picker(setting: Graphics, theme: Theme) -> Option<Picker> {
    let mut picker = Picker::from_query_stdio().unwrap_or_else(|_| Picker::halfblocks());
    if let Some((_, protocol)) = PROTOCOLS.iter().find(|(graphics, _)| *graphics == setting) {
        picker.set_protocol_type(*protocol);
    }
    (theme.colour || picker.protocol_type() != ProtocolType::Halfblocks).then_some(picker)
}

/// The graphics that `setting` comes to on this terminal.
pub fn graphics(setting: Graphics) -> Graphics {
    let found = picker(setting, Theme { colour: true }).map(|picker| picker.protocol_type());
    PROTOCOLS
        .iter()
        .find(|(_, protocol)| Some(*protocol) == found)
        .map_or(Graphics::Halfblocks, |(graphics, _)| *graphics)
}

impl Pictures {
    pub fn new(picker: Option<Picker>, deliver: impl Fn(Fitted) + Send + 'static) -> Self {
        let cell = picker
            .as_ref()
            .map(Picker::font_size)
            .filter(|cell| cell.width > 0 && cell.height > 0);
        let worker = picker.map(|picker| {
            Worker::<(Subject, Fetch)>::spawn(move |jobs| {
                while let Ok(job) = jobs.recv() {
                    let (subject, fetch) = jobs.try_iter().last().unwrap_or(job);
                    // A damaged picture is shown as none; /redraw replaces it.
                    let picture = fetch(&subject)
                        .ok()
                        .flatten()
                        .and_then(|png| decode_png(&png).ok());
                    let fit = Resize::Scale(Some(FilterType::CatmullRom));
                    let protocol = picture
                        .and_then(|picture| picker.new_protocol(picture, subject.size, fit).ok());
                    deliver(Fitted(subject, protocol));
                }
            })
        });
        let columns_per_row = cell.map_or(4.0, |cell| {
            2.0 * f32::from(cell.height) / f32::from(cell.width)
        });
        Self {
            worker,
            columns_per_row,
            asked: None,
            shown: None,
            has_had_one: false,
        }
    }

    /// The largest picture that fits in `room`. It is empty until there is a picture to make room for.
    pub fn size_within(&self, room: Size, painting: bool) -> Size {
        if self.worker.is_none() || !(painting || self.has_had_one) {
            return Size::ZERO;
        }
        let rows = room
            .height
            .min((f32::from(room.width) / self.columns_per_row) as u16);
        Size::new(
            (f32::from(rows) * self.columns_per_row).round() as u16,
            rows,
        )
    }

    /// The largest portrait that fits in `room`.
    pub fn square_within(&self, room: Size) -> Size {
        let wide = self.size_within(Size::new(room.width.saturating_mul(2), room.height), false);
        Size::new(wide.width / 2, wide.height)
    }

    /// Draws the subject's picture if there is one yet, and says whether it did. `fetch` gives its PNG.
    pub fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        subject: Subject,
        fetch: impl FnOnce(&Subject) -> Result<Option<Vec<u8>>> + Send + 'static,
    ) -> bool {
        // With no room yet, the smallest picture finds out whether any is needed.
        let subject = Subject {
            size: Size::new(subject.size.width.max(1), subject.size.height.max(1)),
            ..subject
        };
        let drawable = self
            .shown
            .as_ref()
            .filter(|shown| shown.0.campaign == subject.campaign && shown.0.size == area.as_size());
        let drawn = drawable
            .and_then(|shown| shown.1.as_ref())
            .map(|protocol| frame.render_widget(Image::new(protocol), area));
        if let Some(worker) = self
            .worker
            .as_ref()
            .filter(|_| self.asked.as_ref() != Some(&subject))
        {
            worker.send((subject.clone(), Box::new(fetch)));
            self.asked = Some(subject);
        }
        drawn.is_some()
    }

    pub fn receive(&mut self, fitted: Fitted) {
        self.has_had_one |= fitted.1.is_some();
        self.shown = Some(fitted);
    }

    /// A picture has been saved, and may be the subject's.
    pub fn refresh(&mut self) {
        self.asked = None;
    }
}
