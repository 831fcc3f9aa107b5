//! Saves: one SQLite file a campaign, holding a tree of steps and their media.

mod journal;
mod saves;

use std::borrow::Cow;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Row, params};
use sha2::{Digest, Sha256};

use crate::story::bible::Plan;
use crate::story::{Node, Step, StepId, Story, Tree, Turn};
pub use saves::{Name, Saves};

/// A campaign that the game, its media and the screen all reach.
pub type Shared = Arc<Mutex<Campaign>>;

/// Earlier formats only lack some kinds of change and media, so they are read as they stand.
const FORMAT: i32 = 4;
/// "TALE".
const APPLICATION_ID: i32 = 0x5441_4C45;

const SCHEMA: &str = include_str!("schema.sql");

/// The ids from a step back to the opening scene. The test on `parent` ends a damaged file's loop.
const PATH: &str = "WITH RECURSIVE path (id) AS (
    SELECT ?1 WHERE ?1 IS NOT NULL
    UNION ALL SELECT parent FROM steps JOIN path USING (id) WHERE parent < id)";

const ADD_STEP: &str =
    "INSERT INTO steps (id, parent, is_turn, replaces, body) VALUES (?, ?, ?, ?, ?)";
const ATTACH: &str = "INSERT OR REPLACE INTO media (step, kind, data) VALUES (?, ?, ?)";

/// Every write is one transaction, and is on the disk when the call returns.
pub struct Campaign {
    db: Connection,
    path: PathBuf,
    /// Held while the campaign is being played.
    _lock: Option<File>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MediaKind {
    /// PNG.
    Picture,
    /// FLAC.
    Speech,
    /// JSON: the samples in each sentence of the speech.
    Sentences,
    /// Text: the summary of the chapter that this turn ends.
    Summary,
    /// The vectors of the step's memories.
    Meanings,
    /// JSON: the director's plan, from this step on.
    Plan,
    /// JSON, on the first step: the director's latest replies.
    Drafts,
    /// PNG, on the first step, by a digest of its prompt. So every branch finds the portrait of its own pin.
    Portrait([u8; 8]),
}

impl MediaKind {
    pub fn portrait(prompt: &str) -> Self {
        let digest = Sha256::digest(prompt);
        Self::Portrait(std::array::from_fn(|index| digest[index]))
    }

    fn name(self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Picture => "picture",
            Self::Speech => "speech",
            Self::Sentences => "sentences",
            Self::Summary => "summary",
            Self::Meanings => "meanings",
            Self::Plan => "plan",
            Self::Drafts => "drafts",
            Self::Portrait(digest) => {
                return format!("portrait {:016x}", u64::from_be_bytes(digest)).into();
            }
        })
    }
}

/// What a list of campaigns shows of one.
pub struct Summary {
    pub premise: String,
    pub turns: usize,
    pub last_turn: Option<Turn>,
    /// The last turn and the edits after it.
    pub scene: Vec<StepId>,
}

impl Summary {
    pub fn length(&self) -> String {
        format!(
            "{} turn{}",
            self.turns,
            if self.turns == 1 { "" } else { "s" }
        )
    }
}

impl Campaign {
    /// Built under another name and then moved, so that a save is never half made.
    fn create(path: &Path, premise: &str, seed: u64) -> Result<()> {
        let draft =
            tempfile::NamedTempFile::new_in(path.parent().context("a save needs a folder")?)?;
        let mut db = Connection::open(draft.path())?;
        let transaction = db.transaction()?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", FORMAT)?;
        transaction.execute_batch(SCHEMA)?;
        transaction.execute(
            "INSERT INTO campaign (premise, seed) VALUES (?, ?)",
            params![premise, seed.cast_signed()],
        )?;
        transaction.commit()?;
        drop(db);
        journal::discard(path)?;
        draft.persist(path)?;
        Ok(())
    }

    /// Readers too open for writing where they can: SQLite must roll back what a killed process left.
    fn open(path: &Path, lock: Option<File>) -> Result<Self> {
        let open = || {
            journal::check(path)?;
            let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
            ensure!(
                pragma("application_id")? == APPLICATION_ID,
                "it is not a Talewright save"
            );
            let format = pragma("user_version")?;
            ensure!(
                (1..=FORMAT).contains(&format),
                "it has format {format}, and this version reads up to format {FORMAT}; update Talewright"
            );
            // A stranger's trigger, view or computed column would run inside our own statements.
            let ours = Connection::open_in_memory()?;
            ours.execute_batch(SCHEMA)?;
            ensure!(
                definitions(&db)? == definitions(&ours)?,
                "its tables, triggers or views are not those of a Talewright save"
            );
            // Sorting a long story would need room on the disk.
            db.pragma_update(None, "temp_store", "MEMORY")?;
            // With less, a power cut can bring the journal back, and undo a commit.
            db.pragma_update(None, "synchronous", "EXTRA")?;
            db.pragma_update(None, "fullfsync", true)?;
            Ok(db)
        };
        let db = open().with_context(|| format!("can't open {}", path.display()))?;
        Ok(Self {
            db,
            path: path.to_owned(),
            _lock: lock,
        })
    }

    pub fn share(self) -> Shared {
        Arc::new(Mutex::new(self))
    }

    /// The path from the opening scene to the head.
    pub fn story(&self) -> Result<Story> {
        self.story_to(self.position()?.map(|(head, _)| head))
    }

    pub fn story_to(&self, last: Option<StepId>) -> Result<Story> {
        self.reading(|db| {
            let mut story = db.query_row("SELECT premise, seed FROM campaign", [], |row| {
                Ok(Story::new(
                    row.get(0)?,
                    row.get::<_, i64>(1)?.cast_unsigned(),
                ))
            })?;
            let mut query = db.prepare(&format!(
                "{PATH} SELECT body, id FROM path LEFT JOIN steps USING (id) ORDER BY id"
            ))?;
            let mut rows = query.query([last.map(|id| id.0)])?;
            while let Some(row) = rows.next()? {
                let step: Step = serde_json::from_str(row.get_ref(0)?.as_str()?)?;
                ensure!(step.id() == StepId(row.get(1)?), "a step has another's id");
                story.push(step);
            }
            Ok(story)
        })
    }

    pub fn summary(&self) -> Result<Summary> {
        let (tree, head) = (self.tree()?, self.position()?.map(|(head, _)| head));
        let last = head.and_then(|head| tree.turn_at(head));
        let mut scene: Vec<_> = head
            .iter()
            .flat_map(|head| tree.ancestry(*head))
            .take_while(|id| Some(*id) >= last)
            .collect();
        scene.reverse();
        Ok(Summary {
            premise: self.reading(|db| {
                Ok(db.query_row("SELECT premise FROM campaign", [], |row| row.get(0))?)
            })?,
            turns: head.map_or(0, |head| tree.turn_number(head)),
            last_turn: last.map(|id| self.turn(id)).transpose()?,
            scene,
        })
    }

    pub fn tree(&self) -> Result<Tree> {
        self.reading(|db| {
            let node = |row: &Row| {
                Ok((
                    StepId(row.get(0)?),
                    Node {
                        parent: row.get::<_, Option<_>>(1)?.map(StepId),
                        is_turn: row.get(2)?,
                        replaces: row.get::<_, Option<_>>(3)?.map(StepId),
                    },
                ))
            };
            Ok(Tree(
                db.prepare("SELECT id, parent, is_turn, replaces FROM steps")?
                    .query_map([], node)?
                    .collect::<Result<_, _>>()?,
            ))
        })
    }

    pub fn turn(&self, id: StepId) -> Result<Turn> {
        self.reading(|db| {
            let body: String =
                db.query_row("SELECT body FROM steps WHERE id = ?", [id.0], |row| {
                    row.get(0)
                })?;
            serde_json::from_str::<Step>(&body)?
                .turn()
                .cloned()
                .context("a turn is missing")
        })
    }

    /// The head, and the step that redoing leads toward. `None` before the first step.
    pub fn position(&self) -> Result<Option<(StepId, StepId)>> {
        let query = "SELECT head, tip FROM campaign WHERE head IS NOT NULL";
        self.reading(|db| {
            Ok(db
                .query_row(query, [], |row| {
                    Ok((StepId(row.get(0)?), StepId(row.get(1)?)))
                })
                .optional()?)
        })
    }

    pub fn next_id(&self) -> Result<StepId> {
        self.reading(|db| {
            Ok(StepId(db.query_row(
                "SELECT coalesce(max(id), 0) + 1 FROM steps",
                [],
                |row| row.get(0),
            )?))
        })
    }

    /// Saves the steps at the end of `story` that are new, and makes its last the head.
    /// With `replaces`, undoing that head leads there.
    pub fn commit(&mut self, story: &Story, replaces: Option<StepId>) -> Result<()> {
        self.commit_with(story, replaces, &[])
    }

    /// Like [`Self::commit`], with media in the same transaction.
    pub fn commit_with(
        &mut self,
        story: &Story,
        replaces: Option<StepId>,
        media: &[(StepId, MediaKind, Vec<u8>)],
    ) -> Result<()> {
        let (steps, first_new) = (story.steps(), self.next_id()?);
        let first = steps.partition_point(|step| step.id() < first_new);
        self.writing(|db| {
            db.pragma_update(None, "user_version", FORMAT)?;
            for (index, step) in steps.iter().enumerate().skip(first) {
                let parent = steps[..index].last().map(|parent| parent.id().0);
                let replaces = replaces.filter(|_| index + 1 == steps.len()).map(|id| id.0);
                let (is_turn, body) = (step.turn().is_some(), serde_json::to_string(&**step)?);
                db.execute(
                    ADD_STEP,
                    params![step.id().0, parent, is_turn, replaces, body],
                )?;
            }
            for (step, kind, data) in media {
                db.execute(ATTACH, params![step.0, kind.name(), data])?;
            }
            db.execute(
                "UPDATE campaign SET head = ?1, tip = ?1",
                [story.head().map(|id| id.0)],
            )?;
            Ok(())
        })
    }

    /// Nothing is deleted: later steps stay in the tree.
    pub fn move_to(&mut self, head: StepId, tip: StepId) -> Result<()> {
        self.execute("UPDATE campaign SET head = ?, tip = ?", [head.0, tip.0])
    }

    /// A name that is in use moves.
    pub fn bookmark(&mut self, name: &str, step: StepId) -> Result<()> {
        self.execute(
            "INSERT OR REPLACE INTO bookmarks (name, step) VALUES (?, ?)",
            params![name, step.0],
        )
    }

    pub fn bookmarks(&self) -> Result<Vec<(String, StepId)>> {
        self.reading(|db| {
            let mut query = db.prepare("SELECT name, step FROM bookmarks ORDER BY step DESC")?;
            Ok(query
                .query_map([], |row| Ok((row.get(0)?, StepId(row.get(1)?))))?
                .collect::<Result<_, _>>()?)
        })
    }

    pub fn attach(&mut self, step: StepId, kind: MediaKind, data: &[u8]) -> Result<()> {
        self.execute(ATTACH, params![step.0, kind.name(), data])
    }

    pub fn media(&self, step: StepId, kind: MediaKind) -> Result<Option<Vec<u8>>> {
        let query = "SELECT data FROM media WHERE step = ? AND kind = ?";
        self.reading(|db| {
            Ok(db
                .prepare_cached(query)?
                .query_row(params![step.0, kind.name()], |row| row.get(0))
                .optional()?)
        })
    }

    /// On every branch.
    pub fn all_media(&self, kind: MediaKind) -> Result<Vec<(StepId, Vec<u8>)>> {
        self.reading(|db| {
            let mut query = db.prepare(
                "SELECT step, data FROM steps CROSS JOIN media ON step = id AND kind = ?",
            )?;
            Ok(query
                .query_map([kind.name()], |row| Ok((StepId(row.get(0)?), row.get(1)?)))?
                .collect::<Result<_, _>>()?)
        })
    }

    /// The latest picture of a turn and its edits.
    pub fn picture(&self, scene: &[StepId]) -> Result<Option<Vec<u8>>> {
        self.latest(scene, MediaKind::Picture)
    }

    /// That of the last of `steps` to have any.
    pub fn latest(&self, steps: &[StepId], kind: MediaKind) -> Result<Option<Vec<u8>>> {
        steps
            .iter()
            .rev()
            .find_map(|step| self.media(*step, kind).transpose())
            .transpose()
    }

    /// Whether any of `steps` has such media. It isn't read.
    pub fn has(&self, steps: &[StepId], kind: MediaKind) -> Result<bool> {
        self.reading(|db| {
            let mut query = db.prepare_cached("SELECT 1 FROM media WHERE step = ? AND kind = ?")?;
            steps.iter().try_fold(false, |has, step| {
                Ok(has || query.exists(params![step.0, kind.name()])?)
            })
        })
    }

    /// The director's plan where `story` ends. One that doesn't parse is as good as none, and is made again.
    pub fn plan(&self, story: &Story) -> Result<Plan> {
        let steps: Vec<_> = story.steps().iter().map(|step| step.id()).collect();
        let saved = self.latest(&steps, MediaKind::Plan)?;
        Ok(saved
            .and_then(|json| serde_json::from_slice(&json).ok())
            .unwrap_or_default())
    }

    fn execute(&mut self, statement: &str, values: impl Params) -> Result<()> {
        self.writing(|db| Ok(db.execute(statement, values).map(drop)?))
    }

    fn reading<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        read(&self.db)
            .with_context(|| format!("can't read {}, which may be damaged", self.path.display()))
    }

    fn writing(&mut self, write: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
        let in_transaction = |db: &mut Connection| {
            let transaction = db.transaction()?;
            write(&transaction)?;
            anyhow::Ok(transaction.commit()?)
        };
        in_transaction(&mut self.db)
            .with_context(|| format!("can't save to {}", self.path.display()))
    }
}

fn definitions(db: &Connection) -> rusqlite::Result<Vec<Option<String>>> {
    db.prepare("SELECT sql FROM sqlite_schema ORDER BY name")?
        .query_map([], |row| row.get(0))?
        .collect()
}
