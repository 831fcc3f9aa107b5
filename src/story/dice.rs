//! The world pushes back, fairly: the dice fall before any prose is written.

use std::fmt;
use std::sync::LazyLock;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::prose::{self, pattern};
use super::world::spelled;
use super::{Action, Manner, Stance, Story};

spelled! {
    Outcome { Setback "setback", Cost "success at a cost", Twist "success with a twist" }
}

/// Taken off a roll for declaring the outcome, which puts the best one out of reach.
const CLAIM_PENALTY: i8 = -3;

/// Two six-sided dice.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Roll {
    pub dice: [u8; 2],
    pub modifier: i8,
}

/// An action's verb: first in a clause, or after "I", "we" or "to". "I look at the lock pick" has no "pick".
fn verbs(alternatives: &str) -> Regex {
    let lead =
        r"(^|[,.;!]|\b(i|we|you|i'll|and|then|but|to|try|will|start|keep))\s*(\w+ly\s+|just\s+)?";
    Regex::new(&format!(r"(?i){lead}\b({alternatives})\b")).expect("the pattern is valid")
}

static RISKY: LazyLock<Regex> = LazyLock::new(|| {
    verbs(
        "attack|fight|punch|kick|stab|slash|strike|hit|shoot|fire|swing|charge|tackle|wrestle|grapple|shove|trip|choke|strangle|kill|\
     lunge|ambush|disarm|parry|block|dodge|evade|throw|hurl|jump|leap|vault|climb|scale|swim|dive|wade|crawl|balance|run|sprint|\
     dash|race|flee|escape|chase|outrun|sneak|creep|hide|slip|tail|steal|snatch|grab|seize|pickpocket|rob|smuggle|forge|pick the|\
     force|break|smash|bash|pry|ram|cut|hack|bypass|override|sabotage|disable|defuse|rewire|repair|lie(?: to| about)|bluff|deceive|trick|\
     pretend|disguise|distract|bribe|persuade|convince|threaten|intimidate|seduce|haggle|blackmail|gamble|cheat|cast|summon|\
     poison|burn|ignite|steer|tame|rescue|heal|(try|attempt) (to|and)",
    )
});
static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(i|we|you) (just |have |\\w+ly )?(win|won|succeed|triumph|prevail|am victorious|become (a |the )?(god|king|queen|emperor|immortal|invincible|rich)|\
     am (now )?(a god|invincible|immortal|unstoppable|all-powerful)|(kill|defeat|destroy|slay|beat) (them all|all|every\\w*))|\
     (instantly|effortlessly|magically) (kill|defeat|destroy|slay|beat|win|fix|solve|heal|cure|open|escape|find|become)|in one (blow|hit|shot)|one-shot|happily ever after|and (he|she|they|it) (dies?|surrenders?|agrees?)|\
     (everyone|everybody|they all) (dies?|surrenders?|obeys?|bows?)",
    )
});
static CALM: LazyLock<Regex> = LazyLock::new(|| {
    verbs(
        "look|watch|listen|wait|read|think|study|examine|inspect|ask|say|tell|answer|reply|talk|greet|nod|smile|shrug|sit|stand|stay|remember|recall|check|surrender",
    )
});

/// Whether the player declares how things turn out, and not just what they try.
pub fn is_claim(action: &Action) -> bool {
    action.manner == Manner::Do && CLAIM.is_match(&prose::outside_speech("", &action.text))
}

impl Roll {
    /// `None` for a safe action. In front of an enemy, only looking and talking are safe.
    ///
    /// The dice depend on the campaign and the turn's number alone, so a retry, an undo or other
    /// words can't shake them again.
    pub fn for_action(action: &Action, story: &Story) -> Option<Self> {
        let (world, deed) = (
            story.record().world(),
            prose::outside_speech("", &action.text),
        );
        let mut others = world.present().into_iter().map(|id| &world.people()[&id]);
        let opposed = others.any(|person| person.alive && person.stance == Stance::Hostile);
        let risky = RISKY.is_match(&deed)
            || opposed && deed.contains(char::is_alphabetic) && !CALM.is_match(&deed);
        (is_claim(action) || action.manner == Manner::Do && risky).then(|| {
            let mut rng = ChaCha8Rng::seed_from_u64(story.seed);
            rng.set_stream(world.turn() as u64);
            Self {
                dice: [(); 2].map(|()| rng.random_range(1..=6)),
                modifier: if is_claim(action) { CLAIM_PENALTY } else { 0 },
            }
        })
    }

    pub fn total(self) -> i32 {
        self.dice.map(i32::from).iter().sum::<i32>() + i32::from(self.modifier)
    }

    pub fn outcome(self) -> Outcome {
        match self.total() {
            ..=6 => Outcome::Setback,
            7..=9 => Outcome::Cost,
            10.. => Outcome::Twist,
        }
    }
}

impl fmt::Display for Roll {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Rolled {} and {}", self.dice[0], self.dice[1])?;
        if self.modifier != 0 {
            write!(
                f,
                ", less {} for claiming the outcome",
                self.modifier.unsigned_abs()
            )?;
        }
        write!(f, ": {}.", self.outcome().word())
    }
}
