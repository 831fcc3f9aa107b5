//! Cutting a prompt that is too long for CLIP into chunks that it can hold.

use std::ops::Range;

/// CLIP's 77 positions, less the start and end tokens.
pub const CHUNK_TOKENS: usize = 75;

/// What a token ends. A later variant is a better place to cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Nothing,
    Word,
    Descriptor,
}

/// Covers the tokens with the fewest chunks, and at least one. Each cut is the best, and then the
/// latest, that leaves no more than the remaining chunks can hold.
pub fn split(tokens: &[Ending]) -> Vec<Range<usize>> {
    let mut chunks = Vec::new();
    let mut start = 0;
    for remaining in (1..tokens.len().div_ceil(CHUNK_TOKENS)).rev() {
        let (earliest, latest) = (
            tokens.len() - remaining * CHUNK_TOKENS,
            start + CHUNK_TOKENS,
        );
        let end = (earliest..=latest)
            .max_by_key(|&end| tokens[end - 1])
            .unwrap_or(latest);
        chunks.push(start..end);
        start = end;
    }
    chunks.push(start..tokens.len());
    chunks
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn ends(len: usize, marks: &[(usize, Ending)]) -> Vec<usize> {
        let mut tokens = vec![Ending::Nothing; len];
        for &(end, ending) in marks {
            tokens[end - 1] = ending;
        }
        split(&tokens).into_iter().map(|chunk| chunk.end).collect()
    }

    #[test]
    fn cuts_after_a_descriptor_unless_that_costs_a_chunk() {
        let marks = [
            (40, Ending::Descriptor),
            (60, Ending::Descriptor),
            (70, Ending::Word),
        ];
        assert_eq!(ends(0, &[]), [0]);
        assert_eq!(ends(75, &marks), [75]);
        assert_eq!(ends(76, &marks), [60, 76]);
        assert_eq!(ends(135, &marks), [60, 135]);
        assert_eq!(ends(136, &marks), [70, 136]);
        assert_eq!(ends(146, &marks), [75, 146]);
    }

    /// Whether some way of cutting only after descriptors needs no more than `chunks`.
    fn cuts_cleanly(tokens: &[Ending], chunks: usize) -> bool {
        let clean_after = |end: usize| {
            tokens[end - 1] == Ending::Descriptor && cuts_cleanly(&tokens[end..], chunks - 1)
        };
        tokens.len() <= chunks * CHUNK_TOKENS
            && (tokens.len() <= CHUNK_TOKENS || (1..=CHUNK_TOKENS).any(clean_after))
    }

    #[test]
    fn any_prompt_is_kept_whole_in_the_fewest_chunks_and_cut_cleanly_if_it_can_be() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..2000 {
            let (len, spacing) = (rng.random_range(0..450), rng.random_range(3..60));
            let token = |_| match rng.random_range(0..spacing) {
                0 => Ending::Descriptor,
                draw if draw % 2 == 0 => Ending::Word,
                _ => Ending::Nothing,
            };
            let tokens: Vec<_> = (0..len).map(token).collect();
            let chunks = split(&tokens);
            assert_eq!(chunks.len(), tokens.len().div_ceil(CHUNK_TOKENS).max(1));
            assert!(chunks.iter().all(|chunk| chunk.len() <= CHUNK_TOKENS));
            assert!(chunks.iter().cloned().flatten().eq(0..len));
            let clean = chunks[1..]
                .iter()
                .all(|chunk| tokens[chunk.start - 1] == Ending::Descriptor);
            assert_eq!(clean, cuts_cleanly(&tokens, chunks.len()));
        }
    }
}
