//! The built-in sounds, made from noise and sines on fundsp. Each side is made from its own seed, which gives width.

use std::f32::consts::TAU;

use fundsp::prelude32::{
    AudioUnit, Wave, bandpass, bandpass_hz, brown, dc, highpass_hz, lfo, lowpass, lowpass_hz,
    noise, pink, saw, spline_noise,
};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::Clip;

const RATE: f32 = Clip::RATE as f32;
/// Seconds of a bed or a mood. Two of them go into the seam.
const LOOP: f32 = 26.0;

/// At any level.
pub fn render(name: &str) -> Option<Clip> {
    let side = |seed: u64| {
        Some(match name {
            "rain" => rain(seed),
            "wind" => wind(seed),
            "fire" => fire(seed),
            "water" => water(seed),
            "cave" => cave(seed),
            "crowd" => crowd(seed),
            "engine" => engine(seed),
            "room" => play(
                LOOP,
                brown().seed(apart(seed)) >> highpass_hz(60.0, 0.7) >> lowpass_hz(400.0, 0.6),
            ),
            "thunder" => thunder(seed),
            "bell" => bell(seed),
            "drip" => echoed(
                seed,
                &struck(
                    1.5,
                    [Ring {
                        at: 0.01,
                        hertz: 1100.0,
                        glide: 9.0,
                        decay: 0.03,
                        level: 1.0,
                    }],
                ),
            ),
            "knock" => knock(seed),
            // In semitones from the A at 110 Hz.
            "calm" => drone(seed, &[3, 10, 15, 19, 22]),
            "tense" => drone(seed, &[-7, 0, 5, 6, 12]),
            "eerie" => drone(seed, &[2, 8, 20, 25, 26]),
            "sad" => drone(seed, &[0, 7, 12, 15, 22]),
            "hopeful" => drone(seed, &[5, 12, 19, 21, 28]),
            _ => return None,
        })
    };
    Some(Clip(
        side(1)?.into_iter().zip(side(2)?).map(Into::into).collect(),
    ))
}

fn rain(seed: u64) -> Vec<f32> {
    let sheet = (pink().seed(apart(seed)) >> highpass_hz(500.0, 0.5) >> lowpass_hz(6000.0, 0.5))
        * lfo(|t| 0.8 + 0.2 * wander(7, 0.2, t));
    let drops = scattered(seed, 60.0, |at, rng| Ring {
        at,
        hertz: rng.random_range(1500.0..6000.0),
        glide: 0.0,
        decay: 0.002,
        level: 0.4 * rng.random::<f32>().powi(4),
    });
    mixed([play(LOOP, sheet), drops])
}

fn wind(seed: u64) -> Vec<f32> {
    let gust = move |t| 0.5 + 0.35 * wander(3, 0.25, t) + 0.15 * wander(seed, 0.9, t);
    let voice = |lowest: f32, q: f32| {
        (pink().seed(apart(seed + lowest as u64))
            | lfo(move |t| lowest * (1.0 + 1.5 * gust(t)))
            | dc(q))
            >> bandpass()
    };
    play(
        LOOP,
        ((voice(170.0, 1.2) + 0.12 * voice(420.0, 7.0)) * lfo(move |t| 0.3 + gust(t)))
            >> lowpass_hz(2500.0, 0.6),
    )
}

fn fire(seed: u64) -> Vec<f32> {
    let roar = (pink().seed(apart(seed)) >> highpass_hz(60.0, 0.7) >> lowpass_hz(300.0, 0.7))
        * lfo(|t| 0.7 + 0.3 * wander(5, 3.0, t));
    let hiss = (noise().seed(apart(seed)) >> bandpass_hz(3500.0, 0.7))
        * lfo(move |t| 0.012 * wander(seed, 6.0, t).powi(2));
    let cracks = scattered(seed, 14.0, |at, rng| Ring {
        at,
        hertz: rng.random_range(900.0..4500.0),
        glide: 0.0,
        decay: 0.0012,
        level: 0.4 * rng.random::<f32>().powi(5),
    });
    mixed([play(LOOP, roar + hiss), cracks])
}

fn water(seed: u64) -> Vec<f32> {
    let swell = move |t| 0.55 + 0.35 * wander(9, 0.5, t) + 0.1 * wander(seed, 2.0, t);
    let lapping = ((pink().seed(apart(seed)) | lfo(move |t| 300.0 + 1200.0 * swell(t)) | dc(0.6))
        >> lowpass()
        >> highpass_hz(140.0, 0.6))
        * lfo(swell);
    let bubbles = scattered(seed, 45.0, |at, rng| {
        let hertz = 350.0 * rng.random_range(0.0..2.5f32).exp2();
        Ring {
            at,
            hertz,
            glide: 12.0,
            decay: 9.0 / hertz,
            level: 0.1 * swell(at) * rng.random::<f32>().powi(3),
        }
    });
    mixed([play(LOOP, lapping), bubbles])
}

fn cave(seed: u64) -> Vec<f32> {
    let air = (brown().seed(apart(seed))
        >> (bandpass_hz(95.0, 3.0)
            & (0.5 * bandpass_hz(210.0, 6.0))
            & (0.3 * bandpass_hz(370.0, 8.0))))
        * lfo(|t| 0.08 + 0.025 * wander(4, 0.2, t));
    let drips = scattered(seed, 0.3, |at, rng| Ring {
        at,
        hertz: rng.random_range(800.0..1700.0),
        glide: 8.0,
        decay: 0.03,
        level: rng.random_range(0.01..0.04),
    });
    mixed([play(LOOP, air), echoed(seed, &drips)])
}

/// A dozen buzzes, each through two wandering formants and cut into syllables, too far off to make out.
fn crowd(seed: u64) -> Vec<f32> {
    let talker = |index: u64| {
        let (seed, pitch) = (100 * seed + 5 * index, 100.0 + 11.0 * index as f32);
        let formant = |seed, centre: f32, spread: f32| {
            let buzz = (lfo(move |t| pitch * (1.0 + 0.15 * wander(index, 2.5, t))) >> saw())
                + 0.4 * noise().seed(apart(seed));
            (buzz | lfo(move |t| centre + spread * wander(seed, 6.0, t)) | dc(4.0)) >> bandpass()
        };
        let syllables = lfo(move |t| {
            (0.4 + wander(seed + 2, 8.0, t)).clamp(0.0, 1.0)
                * (0.6 + wander(seed + 3, 0.6, t)).clamp(0.0, 1.0)
        });
        play(
            LOOP,
            ((formant(seed, 520.0, 220.0) + 0.5 * formant(seed + 1, 1450.0, 550.0)) * syllables)
                >> lowpass_hz(1600.0, 0.6),
        )
    };
    echoed(seed, &mixed((0..12).map(talker)))
}

fn engine(seed: u64) -> Vec<f32> {
    let hum = (lfo(|t| 55.0 + 0.3 * wander(2, 0.3, t)) >> saw() >> lowpass_hz(260.0, 0.8))
        * lfo(|t| 0.25 + 0.04 * (TAU * 3.5 * t).sin());
    play(
        LOOP,
        hum + 0.3 * (pink().seed(apart(seed)) >> highpass_hz(70.0, 0.7) >> lowpass_hz(700.0, 0.5)),
    )
}

fn thunder(seed: u64) -> Vec<f32> {
    let roll = move |t: f32| {
        (t / 0.15).min(1.0)
            * (-t / 1.6).exp()
            * (0.65 + 0.25 * wander(6, 4.0, t) + 0.1 * wander(seed, 17.0, t))
    };
    let darkening =
        (pink().seed(apart(seed)) | lfo(|t| 130.0 + 900.0 * (-t / 0.7).exp()) | dc(0.7))
            >> lowpass();
    play(8.0, (darkening >> highpass_hz(35.0, 0.7)) * lfo(roll))
}

/// A church bell's hum, prime, minor third, fifth, nominal and upper partials. Each is a close pair, which beats.
fn bell(seed: u64) -> Vec<f32> {
    let partials = [
        (0.5, 0.5),
        (1.0, 0.7),
        (1.2, 0.6),
        (1.5, 0.2),
        (2.0, 0.8),
        (3.0, 0.3),
        (4.1, 0.15),
    ];
    let pair = |(ratio, level): (f32, f32)| {
        [(0.0, level), (0.6 * seed as f32, level / 3.0)].map(|(off, level)| Ring {
            at: 0.01,
            hertz: 330.0 * ratio + off,
            glide: 0.0,
            decay: 1.0 / ratio.sqrt(),
            level,
        })
    };
    struck(8.0, partials.into_iter().flat_map(pair))
}

fn knock(seed: u64) -> Vec<f32> {
    let modes = [
        (110.0, 0.035),
        (205.0, 0.025),
        (390.0, 0.015),
        (720.0, 0.008),
        (1400.0, 0.003),
    ];
    let blow = |at| {
        modes.map(|(hertz, decay)| Ring {
            at,
            hertz: hertz + 3.0 * seed as f32,
            glide: 0.0,
            decay,
            level: 1.0,
        })
    };
    struck(1.0, [0.01, 0.24, 0.46].into_iter().flat_map(blow))
}

/// Each note is a soft, slightly detuned buzz that swells in its own time.
fn drone(seed: u64, notes: &[i8]) -> Vec<f32> {
    let note = |(index, semitones): (u64, &i8)| {
        let hertz = 110.0 * (f32::from(*semitones) / 12.0).exp2();
        let buzz = lfo(move |t| hertz * (1.0 + 0.002 * wander(10 * seed + index, 0.4, t))) >> saw();
        play(
            LOOP,
            (buzz >> lowpass_hz(1.6 * hertz, 0.6) >> lowpass_hz(1200.0, 0.6))
                * lfo(move |t| (0.6 + 0.4 * wander(index, 0.18, t)) / (1.0 + 0.4 * index as f32)),
        )
    };
    mixed((0..).zip(notes).map(note))
}

/// A sine that dies away. Times are in seconds, and `glide` is the rise in pitch each second, as a share of it.
struct Ring {
    at: f32,
    hertz: f32,
    glide: f32,
    decay: f32,
    level: f32,
}

fn struck(seconds: f32, rings: impl IntoIterator<Item = Ring>) -> Vec<f32> {
    let mut samples = vec![0.0; (seconds * RATE) as usize];
    for Ring {
        at,
        hertz,
        glide,
        decay,
        level,
    } in rings
    {
        let heard = samples
            .iter_mut()
            .skip((at * RATE) as usize)
            .take((9.0 * decay * RATE) as usize);
        for (index, sample) in heard.enumerate() {
            let t = index as f32 / RATE;
            *sample += level
                * (t / 0.0005).min(1.0)
                * (-t / decay).exp()
                * (TAU * hertz * t * (1.0 + glide * t / 2.0)).sin();
        }
    }
    samples
}

/// A loop's worth of rings at random times.
fn scattered(seed: u64, each_second: f32, ring: impl Fn(f32, &mut ChaCha8Rng) -> Ring) -> Vec<f32> {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    struck(
        LOOP,
        (0..(each_second * LOOP) as usize).map(|_| ring(rng.random_range(0.0..LOOP), rng)),
    )
}

/// As in a large stone room.
fn echoed(seed: u64, samples: &[f32]) -> Vec<f32> {
    let (rng, mut wet) = (&mut ChaCha8Rng::seed_from_u64(seed), samples.to_vec());
    for _ in 0..24 {
        let delay: f32 = rng.random_range(0.03..0.9);
        let gain = 0.35 * (-4.0 * delay).exp();
        wet.iter_mut()
            .skip((delay * RATE) as usize)
            .zip(samples)
            .for_each(|(wet, dry)| *wet += gain * dry);
    }
    wet
}

/// fundsp's seed is a place in one stream of noise, so near seeds would give echoes of each other.
fn apart(seed: u64) -> u64 {
    seed * 10_000_019
}

/// From -1 to 1, smoothly, with about this many turns a second.
fn wander(seed: u64, turns: f32, t: f32) -> f32 {
    spline_noise(seed, turns * t)
}

fn play(seconds: f32, mut graph: impl AudioUnit) -> Vec<f32> {
    Wave::render(RATE.into(), seconds.into(), &mut graph).remove_channel(0)
}

fn mixed(parts: impl IntoIterator<Item = Vec<f32>>) -> Vec<f32> {
    let add = |sum: Vec<f32>, part: Vec<f32>| sum.iter().zip(part).map(|(a, b)| a + b).collect();
    parts.into_iter().reduce(add).unwrap_or_default()
}
