//! Replays a recorded campaign through the engine, and times it as a player would.
//!
//! The models compute all that they would in play. Only the sampler's pick is replaced, and guards never redraw.

mod recorded;
mod stopwatch;

use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use crate::campaign::Saves;
use crate::config::VoiceSettings;
use crate::engine::{Backstage, Command, Engine, Event, Pace, Setup};
use crate::eval::median;
use crate::infer::diffusion::{Noise, Painter};
use crate::infer::speech::Voice;
use crate::media::{Library, Recording, Speaker, picture_prompt};
use crate::story::{Calls, Record, Ruling, prose};
pub use recorded::Recorded;
use stopwatch::{Stopwatch, Times};

/// From a turn's being whole to the next action.
const PAUSE: Duration = Duration::from_secs(20);
/// Pictures timed alone.
const PAINTINGS: usize = 5;

/// The medians, and each turn's own figures under `turns`. With `hurry`, a pause ends once the engine has nothing left to do.
pub fn run(
    recorded: &Recorded,
    turns: usize,
    hurry: bool,
    setup: Setup,
    mut watch: impl FnMut(usize),
) -> Result<Map<String, Value>> {
    let library = Library::for_settings(&setup.settings, &setup.home)?;
    let (actions, calls): (Vec<_>, Vec<_>) = recorded
        .replay(turns.max(1 + PAINTINGS), library.sounds())?
        .into_iter()
        .unzip();
    let voice = setup.voice.iter().flatten().next().cloned();
    let painter = setup
        .painter
        .iter()
        .flatten()
        .next()
        .map(|(folder, _)| folder.clone());
    let (voice_settings, folder) = (setup.settings.voice.clone(), tempfile::tempdir()?);
    let mut times = Vec::new();
    if turns > 0 {
        // The opening scene has no action of its own, so the first goes with the premise.
        let premise = format!("{} {}", prose::typed(&recorded.premise)?, actions[0].text);
        let campaign = Saves(folder.path().to_owned())
            .create(&"bench".parse()?, &premise, Vec::new(), 1)?
            .share();
        let (sender, events) = channel();
        let setup = Setup {
            recorded: calls.clone(),
            pace: Pace::Idle,
            ..setup
        };
        let engine = Engine::start(setup, Speaker::default(), move |event| {
            _ = sender.send((Instant::now(), event))
        });
        while next_event(&events, None)?
            .is_some_and(|(_, event)| event != Event::Backstage(Backstage::Rested))
        {}
        for (index, action) in actions.into_iter().take(turns).enumerate() {
            watch(index + 1);
            let stopwatch = Stopwatch::start();
            match index {
                0 => engine.open(campaign.clone()),
                _ => engine.send(Command::Act(action)),
            }
            times.push(time_turn(stopwatch, &events, hurry || index + 1 == turns)?);
        }
    }
    let mut report = medians(&times);
    let paint_s = painter
        .map(|folder| time_painter(&folder, &calls))
        .transpose()?;
    let voice_s = voice
        .map(|folder| time_voice(&folder, &voice_settings, &calls[0].text))
        .transpose()?;
    report.insert("paint_s".into(), json!(paint_s));
    report.insert("voice_s_per_spoken_s".into(), json!(voice_s));
    report.insert("turns".into(), json!(times));
    Ok(report)
}

/// `None` at the deadline. A model that is missing or fails would flatter the figures, so it is an error here.
fn next_event(
    events: &Receiver<(Instant, Event)>,
    deadline: Option<Instant>,
) -> Result<Option<(Instant, Event)>> {
    match events.recv_timeout(deadline.map_or(Duration::MAX, |end| {
        end.saturating_duration_since(Instant::now())
    })) {
        Ok((
            _,
            Event::Notice(cause)
            | Event::Refused(cause)
            | Event::Failed(cause)
            | Event::Fatal(cause),
        )) => bail!(cause),
        Err(RecvTimeoutError::Timeout) => Ok(None),
        timed => Ok(Some(timed?)),
    }
}

fn time_turn(
    mut stopwatch: Stopwatch,
    events: &Receiver<(Instant, Event)>,
    hurry: bool,
) -> Result<Times> {
    while !(hurry && stopwatch.times.idle_work_s.is_some())
        && let Some((at, event)) = next_event(events, stopwatch.deadline(PAUSE))?
    {
        stopwatch.hear(at, &event);
    }
    stopwatch
        .times
        .idle_work_s
        .get_or_insert(PAUSE.as_secs_f64());
    Ok(stopwatch.times)
}

/// Each prompt is new, and the first only warms up.
fn time_painter(folder: &Path, calls: &[Calls]) -> Result<Option<f64>> {
    let (mut painter, record) = (Painter::load(folder)?, Record::default());
    let (Ruling { record, .. }, shot) = Ruling::of(&calls[0], &record)?;
    let paint = |(calls, seed): (&Calls, u64)| {
        let (prompt, start) = (
            picture_prompt(&record, &calls.action, &shot),
            Instant::now(),
        );
        painter.paint(&prompt, &Noise::seeded(seed))?;
        Ok(start.elapsed().as_secs_f64())
    };
    let seconds: Vec<_> = calls[..=PAINTINGS]
        .iter()
        .rev()
        .zip(0..)
        .map(paint)
        .collect::<Result<_>>()?;
    Ok(median(seconds[1..].to_vec()))
}

fn time_voice(folder: &Path, settings: &VoiceSettings, narration: &str) -> Result<f64> {
    let voice = Voice::load(folder, &settings.narrator)?;
    voice.speak("This only warms the voice up.", settings.speed)?;
    let (start, speak) = (Instant::now(), |sentence| {
        voice.speak(sentence, settings.speed).map(Recording)
    });
    let speech = Recording::join(
        prose::sentences(narration)
            .into_iter()
            .map(speak)
            .collect::<Result<_>>()?,
    );
    Some(start.elapsed().div_duration_f64(speech.duration()))
        .filter(|ratio| ratio.is_finite())
        .context("the first narration has no words to say")
}

fn medians(times: &[Times]) -> Map<String, Value> {
    let (Value::Object(mut figures), turns) = (
        json!(Times::default()),
        times.iter().map(|times| json!(times)).collect::<Vec<_>>(),
    ) else {
        unreachable!("a struct is an object")
    };
    for (name, figure) in &mut figures {
        *figure = json!(median(
            turns
                .iter()
                .filter_map(|turn| turn[name].as_f64())
                .collect()
        ));
    }
    figures
}
