//! The prose-to-audio check: is what is heard what was printed?

use anyhow::{Context, Result};

use crate::campaign::{Campaign, MediaKind};
use crate::infer::hearing::Transcriber;
use crate::infer::speech::SAMPLE_RATE;
use crate::media::{Clip, Recording, hear, hints};
use crate::story::{Story, Turn, prose};

/// For each turn, the words that would have to be added, dropped or changed, and the words printed.
pub fn word_errors(
    transcriber: &Transcriber,
    campaign: &Campaign,
    story: &Story,
) -> Result<Vec<(usize, usize)>> {
    let check = |turn: &Turn| {
        let flac = campaign
            .media(turn.id, MediaKind::Speech)?
            .context("a turn has no speech; `talewright doctor` checks the voice")?;
        let heard = hear(
            transcriber,
            &Clip::from_mono(&Recording::from_flac(flac)?.0, SAMPLE_RATE)?,
            &hints(story.record()),
        )?;
        let [printed, heard]: [Vec<_>; 2] =
            [turn.narration(), &heard].map(|text| prose::words(text).collect());
        Ok((strsim::generic_levenshtein(&printed, &heard), printed.len()))
    };
    story.turns().map(check).collect()
}
