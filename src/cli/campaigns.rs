//! Starting, resuming, showing and keeping campaigns.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};

use super::args::{Beginning, Front};
use super::{App, ask, models};
use crate::campaign::{Campaign, Name, Saves};
use crate::engine::{Event, Setup};
use crate::import;
use crate::media::Speaker;
use crate::narrator::starters;
use crate::serve::{Door, Server};
use crate::story::{Change, Record, prose};
use crate::ui::json::{self, Json};
use crate::ui::lines::Printer;
use crate::ui::plain::{self, Plain};
use crate::ui::{inert, lines, screen};

const PREMISE_COLUMNS: usize = 60;

/// The bare command.
pub fn library(app: &App) -> Result<()> {
    if has_screen() {
        run(None, models::gather(app)?, Front::default())
    } else {
        list(app)
    }
}

pub fn new(app: &App, beginning: Beginning) -> Result<()> {
    let Beginning {
        name,
        premise,
        imports,
        length,
        seed,
        front,
    } = beginning;
    let name = &name;
    app.saves().check_free(name)?;
    let premise = premise.map(|premise| prose::typed(&premise)).transpose()?;
    ensure!(
        premise.as_deref() != Some(""),
        "the premise is blank; say who you are and what has gone wrong"
    );
    let (mut record, mut imported, mut premise) = (Record::default(), Vec::new(), premise);
    for file in imports {
        let mut import = import::read(&file, &record)?;
        let report = format!("Imported {}. {}", file.display(), import.report);
        match front.json {
            true => Json(io::stdout()).print(&Event::Notice(report))?,
            false => eprintln!("{}", inert(&report)),
        }
        premise = premise.or(import.premise.take());
        imported.push(import.change());
        record.apply(&imported[imported.len() - 1..]);
    }
    let setup = models::gather(app)?;
    let (premise, style) =
        premise.map_or_else(|| choose_premise(app), |premise| Ok((premise, None)))?;
    let campaign = app.saves().create(
        name,
        &premise,
        [
            Change::first(
                style.as_deref(),
                length.map_or_else(|| setup.settings.director.length.parse(), Ok)?,
            ),
            imported,
        ]
        .concat(),
        seed.unwrap_or_else(|| setup.settings.sampler.seed()),
    )?;
    run(Some((name.clone(), campaign)), setup, front)
}

pub fn play(app: &App, name: &Name, front: Front) -> Result<()> {
    run(
        Some((name.clone(), app.saves().play(name)?)),
        models::gather(app)?,
        front,
    )
}

pub fn serve(app: &App, name: &Name, address: SocketAddr, hosts: Vec<String>) -> Result<()> {
    let door = Door::new(address, std::env::var(Door::KEY_VARIABLE).ok(), hosts)?;
    let (campaign, setup) = (app.saves().play(name)?.share(), models::gather(app)?);
    let server = Server::start(name.to_string(), campaign, setup, door, |notice| {
        eprintln!("Note: {}", inert(notice))
    })?;
    writeln!(
        io::stdout(),
        "Serving at http://{}/v1 until Ctrl-C. Every turn is saved as it ends.",
        server.address()
    )?;
    server.run();
    Ok(())
}

pub fn list(app: &App) -> Result<()> {
    print_list(
        &app.saves(),
        "There are no campaigns yet. Start one with: talewright new NAME \"PREMISE\"",
    )
}

pub fn show(app: &App, name: &Name, as_json: bool) -> Result<()> {
    let story = app.saves().read(name)?.story()?;
    let mut out = BufWriter::new(io::stdout().lock());
    if as_json {
        json::write_story(&mut out, &story)
    } else {
        plain::write_story(&mut out, &story)
    }?;
    Ok(out.flush()?)
}

pub fn delete(app: &App, name: &Name) -> Result<()> {
    ensure!(app.yes || ask::can(), "pass --yes to delete \"{name}\"");
    ensure!(
        app.yes || ask::agrees(&format!("Move \"{name}\" to the trash?"), false)?,
        "nothing was deleted"
    );
    let kept = app.saves().delete(name)?;
    Ok(writeln!(
        io::stdout(),
        "It is in the trash as \"{kept}\". `talewright restore` brings it back."
    )?)
}

pub fn restore(app: &App, name: Option<&Name>) -> Result<()> {
    let Some(name) = name else {
        return print_list(&app.saves().trash(), "The trash is empty.");
    };
    Ok(writeln!(
        io::stdout(),
        "Restored \"{}\".",
        app.saves().restore(name)?
    )?)
}

fn print_list(saves: &Saves, if_empty: &str) -> Result<()> {
    let names = saves.names()?;
    if names.is_empty() {
        eprintln!("{if_empty}");
    }
    for name in names {
        let line = match saves.read(&name).and_then(|campaign| campaign.summary()) {
            Ok(summary) => {
                let lines = textwrap::wrap(&summary.premise, PREMISE_COLUMNS);
                format!(
                    "{name} ({}): {}{}",
                    summary.length(),
                    lines[0],
                    if lines.len() > 1 { "…" } else { "" }
                )
            }
            Err(damage) => format!("{name} ({damage:#})"),
        };
        writeln!(io::stdout(), "{}", inert(&line))?;
    }
    Ok(())
}

/// A premise, with its style if it is a starter. With nobody to ask, the first starter.
fn choose_premise(app: &App) -> Result<(String, Option<String>)> {
    let starters = starters(&app.home)?;
    let options = starters
        .iter()
        .map(|starter| format!("{}: {}", starter.genre, starter.premise))
        .chain(["My own".to_owned()]);
    let chosen = if ask::can() {
        ask::pick("Which premise?", &options.collect::<Vec<_>>(), 0)?
    } else {
        0
    };
    if let Some(starter) = starters.get(chosen) {
        return Ok((starter.premise.clone(), Some(starter.style.clone())));
    }
    ensure!(ask::can(), "give a premise");
    let premise = prose::typed(&ask::line("Who are you, and what has gone wrong?")?)?;
    ensure!(!premise.is_empty(), "the premise is blank");
    Ok((premise, None))
}

fn has_screen() -> bool {
    ask::can()
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

fn run(campaign: Option<(Name, Campaign)>, setup: Setup, front: Front) -> Result<()> {
    let speaker = (!front.json && matches!(setup.voice, Some(Ok(_))))
        .then(Speaker::open)
        .transpose();
    let notice = speaker
        .as_ref()
        .err()
        .map(|trouble| format!("The narration is saved but not heard: {trouble:#}"));
    let speaker = speaker.ok().flatten().unwrap_or_default();
    if !front.json && !front.plain && has_screen() {
        return screen::run(campaign, setup, speaker, notice);
    }
    let (_, campaign) = campaign.context("name a campaign")?;
    notice.inspect(|notice| eprintln!("Note: {notice}"));
    if front.json {
        lines::play(
            campaign,
            setup,
            speaker,
            Json(io::stdout()),
            io::stdin().lock(),
        )
    } else {
        lines::play(
            campaign,
            setup,
            speaker,
            Plain::new(io::stdout(), ask::can()),
            io::stdin().lock(),
        )
    }
}
