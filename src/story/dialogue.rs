//! Who says each quoted line of a narration, and how, from the English around it. It costs the planner nothing.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::casting::Sex;
use super::prose::{self, pattern};
use super::world::spelled;
use super::{Entry, EntryId, Kind, Record};

spelled! {
    Emotion { Angry "angry", Afraid "afraid", Disgusted "disgusted", Sad "sad", Surprised "surprised", Happy "happy", Neutral "neutral" }
}

static SAYING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "said|crie[sd]|repl(y|ies|ied)|goes on|cuts in|puts in|comes|(say|ask|answer|add|admit|agree|announce|bark|beg|begin|bellow|blurt|boom|breathe|call|cheer|chuckle|command|confess|continue|croak|curse|declare|demand|drawl|exclaim|explain|gasp|groan|growl|grumble|grunt|hiss|insist|laugh|manage|moan|mumble|murmur|mutter|note|observe|offer|order|pant|plead|promise|protest|rasp|remark|repeat|retort|roar|rumble|scoff|scream|shout|shriek|sigh|snap|snarl|sneer|snort|sob|spit|squeak|stammer|suggest|tell|urge|wail|warn|wheeze|whimper|whisper|yell|yelp)(s|es|e?d)",
    )
});
static STRANGER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\w*(m[ae]n|keeper|boy|girl|master|monger|wife|smith)|\w+hand|child|lady|lad|stranger|figure|newcomer|guard|soldier|sailor|sergeant|officer|clerk|merchant|priest|beggar|urchin|smuggler|thief|servant|driver|porter|sentry|lookout|messenger|vendor|seller|widow|crone|father|mother|brother|sister|someone|somebody|(a|another|the) (\w+ )?voice",
    )
});
/// In the order of [`Emotion`].
static FEELINGS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    [
        r"(snarl|growl|roar|bellow|bark|glar|scowl|slam|fury|furious|angr|anger|rage|curs|seeth)\w*|snaps|hisses|fists?|teeth",
        r"(trembl|stammer|whimper|plead|scream|shriek|panic|terrif|terror|fear|frighten|nervous|squeak|quaver|shiver)\w*|shak(ing|y)|begs|pales?|(goes|gone|turns) white",
        r"(sneer|scoff|disgust|contempt|gag|retch|wrinkl|grimac|revuls|distaste|stink|filth)\w*|spits|curls",
        r"(sob|weep|tear[sf]|wail|mourn|grie[fv]|sorrow|sad|sigh[se])\w*|voice (breaks|cracks|catches)",
        r"(gasp|startl|astonish|stunned|disbelie|amaze|gape|blink|exclaim)\w*|widen\w*|eyebrows|jaw drops|stares",
        r"(laugh|chuckl|grin[sn]|beam[si]|cheer|delight|whoop|smil[ei])\w*|grin|warmly|brightly",
    ]
    .map(pattern)
});

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// With its quotation marks.
    pub span: Range<usize>,
    /// `None` where it is unsure, or is nobody pinned.
    pub speaker: Option<EntryId>,
    pub emotion: Emotion,
    /// Whether words yet to come may still name its speaker.
    pub awaits_tag: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Who {
    Known(EntryId),
    Unknown,
}

/// The narration as far as it has been read.
struct Scene<'a> {
    record: &'a Record,
    /// Whom "she" and "he" mean.
    pronouns: [Who; 2],
}

/// `text` may stop anywhere.
pub fn lines(text: &str, record: &Record) -> Vec<Line> {
    let (mut scene, quotations) = (Scene::new(record), prose::quotations(text));
    let (mut lines, mut read, mut tagged) = (Vec::<Line>::new(), 0, None);
    for (index, (span, is_closed)) in quotations.iter().enumerate() {
        let next = quotations
            .get(index + 1)
            .map_or(text.len(), |(span, _)| span.start);
        let (quote, before) = (
            &text[span.clone()],
            prose::sentences(&text[read..span.start]),
        );
        let subjects = before
            .iter()
            .fold(Vec::new(), |_, sentence| scene.read(sentence));
        let lead = before.last().copied().unwrap_or_default();
        let after = prose::sentences(&text[span.end..next])
            .first()
            .copied()
            .unwrap_or_default();
        let tag = scene.tag(quote, after);
        // After a question, or in a run of bare lines, the other side may be speaking.
        let is_exchange =
            last_mark(&text[..read]) == Some('?') || after.is_empty() && next < text.len();
        let goes_on = tagged.filter(|_| before.len() == 1).map(|who| {
            if is_exchange && prose::ends_sentence(lead) {
                Who::Unknown
            } else {
                who
            }
        });
        let by_lead = goes_on.or_else(|| scene.lead(lead, &subjects));
        let is_addressed = |id: &EntryId| {
            tag.is_none()
                && record.get(*id).is_some_and(|entry| {
                    entry
                        .name
                        .split(' ')
                        .any(|word| word.starts_with(char::is_uppercase) && quote.contains(word))
                })
        };
        let speaker = match tag.or(by_lead) {
            Some(Who::Known(id)) => Some(id).filter(|id| !is_addressed(id)),
            _ => None,
        };
        let cues = [
            tag.map(|_| after),
            (speaker.map(Who::Known) == by_lead).then_some(lead),
        ];
        let may_be_tagged = !is_closed || span.end == text.len() && last_mark(quote) != Some('.');
        lines.push(Line {
            span: span.clone(),
            speaker,
            emotion: emotion(quote, cues),
            awaits_tag: may_be_tagged && !lead.ends_with([',', ':']),
        });
        (read, tagged) = (span.end, tag);
    }
    lines
}

/// The one inside the closing quotation mark.
fn last_mark(quote: &str) -> Option<char> {
    quote.chars().nth_back(1)
}

/// By the speaker's own tag or deed, whichever first shows one.
fn emotion(quote: &str, cues: [Option<&str>; 2]) -> Emotion {
    let felt = cues
        .into_iter()
        .flatten()
        .find_map(|cue| FEELINGS.iter().position(|words| words.is_match(cue)));
    let bare = if quote.contains("?!") {
        Emotion::Surprised
    } else {
        Emotion::Neutral
    };
    felt.map_or(bare, |index| Emotion::ALL[index])
}

impl<'a> Scene<'a> {
    fn new(record: &'a Record) -> Self {
        let only = |sex| {
            let present = record
                .world()
                .present()
                .into_iter()
                .filter(|id| *id != EntryId::PLAYER && !record.world().is_dead(*id));
            match present
                .filter(|id| record.get(*id).and_then(Entry::sex) == Some(sex))
                .collect::<Vec<_>>()[..]
            {
                [id] => Who::Known(id),
                _ => Who::Unknown,
            }
        };
        Self {
            record,
            pronouns: [Sex::Female, Sex::Male].map(only),
        }
    }

    /// Gives the different subjects of a sentence's clauses, and notes whom it leaves a pronoun to mean.
    fn read(&mut self, sentence: &str) -> Vec<Who> {
        static JOINT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"(?i)(?:^|[,;—] ?| )(?:and|as|but|while|when|until|before|where|then) |[,;—] ?",
            )
            .expect("the pattern is valid")
        });
        let mut subjects = Vec::new();
        for (index, clause) in JOINT.split(sentence).enumerate() {
            // Later in a sentence, "his eyes cold" adds nobody.
            let is_aside = index > 0
                && !subjects.is_empty()
                && ["his ", "her ", "your "]
                    .iter()
                    .any(|word| clause.starts_with(word));
            subjects.extend(
                self.subject(clause)
                    .or_else(|| self.named_actor(clause))
                    .filter(|who| !is_aside && !subjects.contains(who)),
            );
        }
        let is_stranger =
            |found: regex::Match| self.record.find(Kind::Character, found.as_str()).is_none();
        let is_new_name = subjects.contains(&Who::Unknown)
            && !prose::words(sentence).any(|word| word == "you" || word == "your");
        let has_stranger = is_new_name || STRANGER.find_iter(sentence).any(is_stranger);
        if has_stranger {
            self.pronouns = [Who::Unknown; 2];
        }
        let others = self
            .record
            .world()
            .present()
            .into_iter()
            .filter(|id| *id != EntryId::PLAYER && !has_stranger);
        let named = others.filter(|id| {
            self.record
                .get(*id)
                .is_some_and(|entry| entry.is_named_in(sentence))
        });
        let named: Vec<_> = named.map(Who::Known).collect();
        for sex in [Sex::Female, Sex::Male] {
            let of_sex = |all: &[Who]| -> Vec<Who> {
                all.iter().copied().filter(|who| matches!(who, Who::Known(id) if self.record.get(*id).and_then(Entry::sex) == Some(sex))).collect()
            };
            // In "Dovrek grunts at him", the other man is as much in mind.
            let has_rival = |subject| {
                sex == Sex::Male
                    && self.pronouns[sex as usize] != subject
                    && prose::words(sentence).any(|word| word == "him")
            };
            self.pronouns[sex as usize] = match (&of_sex(&subjects)[..], &of_sex(&named)[..]) {
                ([only], _) if has_rival(*only) => Who::Unknown,
                ([only], _) | ([], [only]) => *only,
                ([], []) => self.pronouns[sex as usize],
                _ => Who::Unknown,
            };
        }
        subjects
    }

    /// The speaker that the sentence before a quotation gives it, by introducing it or by being about one person.
    fn lead(&self, lead: &str, subjects: &[Who]) -> Option<Who> {
        static REACTING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                "flinches|winces|cowers|recoils|listens|hears|ignores|says nothing|no (answer|reply)|silent|shuts",
            )
        });
        match (SAYING.find_iter(lead).last(), subjects) {
            (Some(verb), _) if !prose::ends_sentence(lead) => {
                let name = lead[..verb.start()]
                    .split_whitespace()
                    .next_back()
                    .unwrap_or_default();
                self.subject(name).or(subjects.last().copied())
            }
            // Quoted in passing, as a ship's name is.
            _ if lead.ends_with(char::is_alphanumeric) || REACTING.is_match(lead) => None,
            (_, [only]) => Some(*only),
            _ => None,
        }
    }

    /// The speaker that `after` gives to the quotation before it.
    fn tag(&self, quote: &str, after: &str) -> Option<Who> {
        let (last, after) = (last_mark(quote), after.trim_start_matches([',', ' ']));
        let verb = SAYING.find(after);
        let is_early = |at: usize| after[..at].split(' ').count() <= 4;
        let is_about_voice = after
            .find(" voice ")
            .or(after.find(" says it"))
            .is_some_and(is_early);
        let runs_on = last == Some(',') || after.starts_with(char::is_lowercase);
        let is_tag = runs_on
            || is_about_voice
            || last != Some('.') && verb.is_some_and(|verb| is_early(verb.start()));
        let subject = verb
            .filter(|verb| verb.start() == 0)
            .map_or(after, |verb| &after[verb.end()..]);
        (is_tag && !after.is_empty()).then(|| self.subject(subject).unwrap_or(Who::Unknown))
    }

    /// A name further into a clause, with a verb after it.
    fn named_actor(&self, clause: &str) -> Option<Who> {
        let words: Vec<_> = clause.split(' ').collect();
        let acting = words
            .windows(2)
            .filter(|pair| pair[1].trim_end_matches('.').ends_with('s') || pair[1].ends_with("ly"));
        acting
            .filter(|pair| pair[0].starts_with(char::is_uppercase) && !pair[0].ends_with("'s"))
            .find_map(|pair| self.subject(pair[0]).filter(|who| *who != Who::Unknown))
    }

    /// The person that a clause opens with, if it is about a person.
    fn subject(&self, clause: &str) -> Option<Who> {
        let words: Vec<_> = clause
            .split_whitespace()
            .take(6)
            .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
            .collect();
        let first = words.first()?.to_lowercase();
        let is_name = words[0].starts_with(char::is_uppercase) && !prose::is_filler(&first);
        let known = (1..=words.len().min(3))
            .rev()
            .filter(|_| is_name || first == "the")
            .find_map(|count| {
                self.record.find(
                    Kind::Character,
                    words[..count]
                        .join(" ")
                        .trim_end_matches("'s")
                        .trim_end_matches("’s"),
                )
            });
        match (first.as_str(), known) {
            (_, Some(entry))
                if entry.id != EntryId::PLAYER && !self.record.world().is_dead(entry.id) =>
            {
                Some(Who::Known(entry.id))
            }
            ("you" | "your" | "they", _) | (_, Some(_)) => Some(Who::Unknown),
            ("she" | "he", _) => Some(self.pronouns[usize::from(first == "he")]),
            ("it", _) if words.contains(&"who") => Some(Who::Unknown),
            _ if STRANGER.is_match(&words.join(" ")) => Some(Who::Unknown),
            ("her" | "his", _) => Some(self.pronouns[usize::from(first == "his")]),
            _ => (is_name
                && words.get(1).is_some_and(|verb| {
                    verb.ends_with('s') || verb.starts_with(char::is_uppercase)
                }))
            .then_some(Who::Unknown),
        }
    }
}
