//! A story's sound as play would give it, with no sound card and no clock.

use std::collections::BTreeMap;

use anyhow::Result;

use super::clip::Frame;
use super::desk::Desk;
use super::soundscape::{Order, Playing};
use super::{Clip, Library, Recording};
use crate::infer::speech::SAMPLE_RATE;
use crate::story::sound::Layer;
use crate::story::{Record, Turn};

/// Sounds are kept for when they come round again, up to 100 MB.
const MOST_KEPT_FRAMES: usize = 12_500_000;
/// The desk starts an effect only between two blocks.
const BLOCK: usize = Clip::RATE as usize / 10;

pub struct Mixdown {
    desk: Desk,
    library: Library,
    volume: f32,
    report: fn(anyhow::Error),
    playing: Playing,
    kept: BTreeMap<(Layer, String), Option<Clip>>,
}

impl Mixdown {
    /// `report` hears of a sound that can't be read, which is then silent.
    pub fn new(library: Library, volume: f32, report: fn(anyhow::Error)) -> Self {
        Self {
            desk: Desk::default(),
            library,
            volume,
            report,
            playing: Playing::default(),
            kept: BTreeMap::new(),
        }
    }

    /// Fades over to the place and the mood that `record` ends with.
    pub fn follow(&mut self, record: &Record) {
        self.obey(Order::for_scene(record));
    }

    /// Queues a turn's speech and its effect.
    pub fn narrate(&mut self, turn: &Turn, sentences: &[Recording]) -> Result<()> {
        for (index, sentence) in sentences.iter().enumerate() {
            self.desk
                .say(index, Clip::from_mono(&sentence.0, SAMPLE_RATE)?);
        }
        self.obey(Order::for_effects(
            &turn.changes,
            turn.narration(),
            &self.library,
        ));
        Ok(())
    }

    /// The next frames.
    pub fn play(&mut self, frames: usize) -> Vec<Frame> {
        let mut sound = vec![Frame::default(); frames];
        sound
            .chunks_mut(BLOCK)
            .for_each(|block| self.desk.fill(block));
        sound
    }

    fn obey(&mut self, orders: Vec<Order>) {
        for order in orders.into_iter().filter(|order| self.playing.takes(order)) {
            let key = (order.layer, order.sound.clone());
            let clip = match self.kept.get(&key) {
                Some(clip) => clip.clone(),
                None => self
                    .library
                    .clip(&order.sound, order.layer, self.volume)
                    .map_err(self.report)
                    .ok()
                    .flatten(),
            };
            if self
                .kept
                .values()
                .flatten()
                .chain(&clip)
                .map(|clip| clip.0.len())
                .sum::<usize>()
                <= MOST_KEPT_FRAMES
            {
                self.kept.entry(key).or_insert_with(|| clip.clone());
            }
            order.play(clip, &self.library, &mut self.desk);
        }
    }
}
