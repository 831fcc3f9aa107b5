//! Keeps the desk playing what the story says is heard. In play, sounds are read and made on a thread of their own.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::desk::Desk;
use super::{Clip, Library, Speaker, Worker};
use crate::story::sound::Layer;
use crate::story::{Change, Record, prose};

pub struct Soundscape {
    library: Arc<Library>,
    /// `None` where nothing would be heard.
    worker: Option<Worker<Order>>,
}

pub(super) struct Order {
    pub layer: Layer,
    /// Empty for silence.
    pub sound: String,
    /// For an effect.
    sentence: usize,
}

/// What each layer was last told to play.
#[derive(Default)]
pub(super) struct Playing(BTreeMap<Layer, String>);

impl Soundscape {
    /// `report` hears of each sound that can't be read.
    pub fn start(
        library: Library,
        speaker: &Speaker,
        volume: f32,
        report: impl Fn(anyhow::Error) + Send + 'static,
    ) -> Self {
        let library = Arc::new(library);
        let work = |desk: Arc<Mutex<Desk>>| {
            let library = library.clone();
            Worker::<Order>::spawn(move |orders| {
                let mut playing = Playing::default();
                for order in orders.into_iter().filter(|order| playing.takes(order)) {
                    let clip = library
                        .clip(&order.sound, order.layer, volume)
                        .map_err(&report)
                        .ok()
                        .flatten();
                    order.play(clip, &library, &mut desk.lock());
                }
            })
        };
        Self {
            worker: speaker.desk().map(work),
            library,
        }
    }

    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Fades over to the place and the mood that `record` ends with.
    pub fn follow(&self, record: &Record) {
        self.send(Order::for_scene(record));
    }

    /// Plays the effect among `changes` with the sentence of `narration` that calls for it, or at once if that has passed.
    pub fn cue(&self, changes: &[Change], narration: &str) {
        self.send(Order::for_effects(changes, narration, &self.library));
    }

    fn send(&self, orders: Vec<Order>) {
        if let Some(worker) = &self.worker {
            orders.into_iter().for_each(|order| _ = worker.send(order));
        }
    }
}

impl Order {
    pub fn for_scene(record: &Record) -> Vec<Self> {
        let order = |layer| Self {
            layer,
            sound: record.playing(layer).unwrap_or_default().to_owned(),
            sentence: 0,
        };
        [Layer::Bed, Layer::Mood, Layer::Often].map(order).into()
    }

    pub fn for_effects(changes: &[Change], narration: &str, library: &Library) -> Vec<Self> {
        let order = |(layer, name): (Layer, &str)| {
            let sound = library.sounds().iter().find(|sound| sound.name == name);
            let sentence = prose::sentences(narration)
                .iter()
                .position(|sentence| sound.is_some_and(|sound| sound.called_for_by(sentence) > 0));
            Self {
                layer,
                sound: name.to_owned(),
                sentence: sentence.unwrap_or(0),
            }
        };
        changes
            .iter()
            .filter_map(Change::starts)
            .filter(|(layer, _)| *layer == Layer::Effect)
            .map(order)
            .collect()
    }

    pub fn play(&self, clip: Option<Clip>, library: &Library, desk: &mut Desk) {
        match self.layer {
            Layer::Bed | Layer::Mood => desk.play_loop(self.layer, clip),
            Layer::Often => desk.play_often(clip.map(|clip| (clip, library.pauses(&self.sound)))),
            Layer::Effect => clip
                .into_iter()
                .for_each(|clip| desk.play_at(self.sentence, clip)),
        }
    }
}

impl Playing {
    /// Whether `order` changes anything.
    pub fn takes(&mut self, order: &Order) -> bool {
        self.0
            .insert(order.layer, order.sound.clone())
            .unwrap_or_default()
            != order.sound
            || order.layer == Layer::Effect
    }
}
