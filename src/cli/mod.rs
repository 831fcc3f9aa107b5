//! The subcommands.

mod args;
mod ask;
mod bench;
mod campaigns;
mod doctor;
mod downloads;
mod eval;
mod first_run;
mod keepsakes;
mod models;
mod tools;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::campaign::Saves;
use crate::config::{Home, Layers, starter_file, write_settings};
use crate::import::read_preset;
use crate::infer::models::{CATALOG, Catalog, Hub, Shelf};
use crate::media::Clip;
use crate::ui::inert;
use args::{Beginning, Cli, ConfigJob, Job, ModelsJob, Options};

pub fn main() -> ExitCode {
    // A panic on any thread ends the program, which would otherwise wait for that thread for ever.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !Clip::is_decoding() {
            report(panic);
            std::process::exit(101);
        }
    }));
    let Err(error) = run(Cli::read()) else {
        return ExitCode::SUCCESS;
    };
    // A reader that has seen enough, such as `head`, is no failure.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    eprintln!("talewright: {}", inert(&format!("{error:#}")));
    ExitCode::FAILURE
}

fn run((cli, pairs): (Cli, Vec<String>)) -> Result<()> {
    let app = App::new(cli.options, pairs, cli.job.as_ref())?;
    match cli.job {
        None => campaigns::library(&app),
        Some(Job::New(beginning)) => campaigns::new(&app, beginning),
        Some(Job::Tell {
            premise,
            outputs,
            turns,
            seed,
        }) => keepsakes::tell(&app, &premise, turns.into(), seed, &outputs),
        Some(Job::Export { name, outputs }) => keepsakes::export(&app, &name, &outputs),
        Some(Job::Play { name, front }) => campaigns::play(&app, &name, front),
        Some(Job::Serve {
            name,
            listen,
            allow_host,
        }) => campaigns::serve(&app, &name, listen, allow_host),
        Some(Job::List) => campaigns::list(&app),
        Some(Job::Show { name, json }) => campaigns::show(&app, &name, json),
        Some(Job::Rename { name, new_name }) => app.saves().rename(&name, &new_name),
        Some(Job::Copy { name, new_name }) => app.saves().copy(&name, &new_name),
        Some(Job::Delete { name }) => campaigns::delete(&app, &name),
        Some(Job::Restore { name }) => campaigns::restore(&app, name.as_ref()),
        Some(Job::Eval(trials)) => eval::run(&app, &trials),
        Some(Job::Bench(replay)) => bench::run(&app, &replay),
        Some(Job::Doctor) => doctor::run(&app),
        Some(Job::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::definition(), "talewright", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        Some(Job::Say {
            text,
            output,
            voice,
        }) => tools::say(&app, &text, &output, voice),
        Some(Job::Hear { file, campaign }) => tools::hear(&app, &file, campaign.as_ref()),
        Some(Job::Paint {
            prompt,
            output,
            seed,
            noise,
        }) => tools::paint(&app, &prompt, &output, seed, noise),
        Some(Job::Models(ModelsJob::List)) => models::list(&app),
        Some(Job::Models(ModelsJob::Pull { ids })) => models::pull(&app, &ids),
        Some(Job::Config(ConfigJob::Init)) => app.init_settings(),
        Some(Job::Config(ConfigJob::Import { file })) => app.import_settings(&file),
        Some(Job::Config(ConfigJob::Show)) => Ok(write!(
            io::stdout(),
            "{}",
            inert(&app.layers.table()?.to_string())
        )?),
    }
}

/// What the options for every command come to.
#[derive(Clone)]
struct App {
    home: Home,
    layers: Layers,
    yes: bool,
    /// Nothing may be redrawn, progress bars included.
    plain: bool,
}

impl App {
    fn new(options: Options, pairs: Vec<String>, job: Option<&Job>) -> Result<Self> {
        let makes_settings = matches!(
            job,
            Some(Job::Config(ConfigJob::Init | ConfigJob::Import { .. }))
        );
        let plain = matches!(job, Some(Job::New(Beginning { front, .. }) | Job::Play { front, .. }) if front.plain);
        let home = Home::new(options.home)?;
        if let Some(file) = &options.config {
            ensure!(
                makes_settings || file.exists(),
                "there is no settings file at {}",
                file.display()
            );
        }
        let overrides = options
            .profile
            .map(|name| format!("profile={name}"))
            .into_iter()
            .chain(pairs)
            .collect();
        let layers = Layers {
            file: options.config.unwrap_or_else(|| home.settings_file()),
            overrides,
        };
        Ok(Self {
            home,
            layers,
            yes: options.yes,
            plain,
        })
    }

    fn saves(&self) -> Saves {
        Saves(self.home.saves())
    }

    fn shelf(&self) -> Result<Shelf> {
        let catalog = Catalog::parse(&self.home.text("models/catalog.toml", CATALOG)?)?;
        Ok(Shelf {
            catalog,
            hub: Hub::from_env(),
            converted: self.home.models(),
        })
    }

    fn import_settings(&self, preset: &Path) -> Result<()> {
        let (settings, report) = read_preset(preset)?;
        write_settings(&self.layers.file, &settings)?;
        Ok(writeln!(
            io::stdout(),
            "{report}\nWrote {}",
            self.layers.file.display()
        )?)
    }

    fn init_settings(&self) -> Result<()> {
        let file = &self.layers.file;
        ensure!(
            !file.exists(),
            "{} already exists; move it away to start afresh",
            file.display()
        );
        std::fs::create_dir_all(file.parent().unwrap_or(file))
            .and_then(|()| std::fs::write(file, starter_file()))
            .with_context(|| format!("can't write {}", file.display()))?;
        Ok(writeln!(io::stdout(), "Wrote {}", file.display())?)
    }
}
