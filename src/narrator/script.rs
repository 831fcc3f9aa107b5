//! Everything that the engine writes for the planner to read, as text.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::form::{CallForm, OPENER};
use super::frame::{Frame, tool_results};
use super::guardrails::Guardrails;
use super::templates::Templates;
use crate::config::{Mode, Rating, Settings};
use crate::infer::planner::Planner;
use crate::story::bible::Lead;
use crate::story::dice::{Outcome, is_claim};
use crate::story::{
    Action, Briefing, Calls, Change, Manner, Pressure, Record, Ruling, Step, Story, Turn,
};

pub struct Script {
    pub settings: Settings,
    pub templates: Templates,
    pub guardrails: Guardrails,
    pub form: CallForm,
    pub system: String,
    /// `None` for a chat template with no place for them.
    pub tools: Option<Value>,
    pub frame: Frame,
    /// The record that the worked example ends with.
    pub example: Record,
}

impl Script {
    pub fn new(planner: &Planner, templates: Templates, settings: &Settings) -> Result<Self> {
        let chat = planner.chat_template()?;
        let mut script = Self {
            settings: settings.clone(),
            guardrails: Guardrails::new(&planner.vocabulary(), &settings.bias)?,
            form: if chat.source().contains("<function=") {
                CallForm::Xml
            } else {
                CallForm::Json
            },
            system: String::new(),
            tools: chat
                .source()
                .contains(OPENER)
                .then(|| templates.tools.clone()),
            frame: Frame::default(),
            example: Record::default(),
            templates,
        };
        (script.system, script.example) = script.system_prompt()?;
        script.frame = Frame::of(&chat, &script.system, script.tools.as_ref())?;
        // A broken override shows now, and not hours later when the context first fills.
        script.recap("A premise.", &[])?;
        script.chapter(&[])?;
        script.recall(&[])?;
        script.lead(Some(&Lead::default()))?;
        script.templates.render("epilogue", &json!({}))?;
        script.templates.render("edit", &json!({"lines": []}))?;
        for manner in [
            Manner::Opening,
            Manner::Do,
            Manner::Say,
            Manner::Story,
            Manner::Continue,
        ] {
            script.message(&Action::new(manner, "An action."))?;
        }
        Ok(script)
    }

    /// From the player's action, with what goes with it, to the start of Response 1.
    pub fn request(&self, story: &Story, action: &Action, briefing: &Briefing) -> Result<String> {
        let names = (action.manner == Manner::Opening)
            .then(|| self.templates.names.offer(story, story.record()));
        Ok(self.preamble(briefing)?
            + &self.scene(&[], &names.unwrap_or_default(), None)?
            + &self.briefed(action, briefing)?
            + &self.frame.after_action)
    }

    pub fn recall(&self, lines: &[String]) -> Result<String> {
        Ok(paragraph(self.templates.render(
            "recall",
            &json!({"lines": self.defused(lines)}),
        )?))
    }

    /// Asks for a summary.
    pub fn chapter(&self, turns: &[&Turn]) -> Result<String> {
        let lines: Vec<_> = turns.iter().map(|turn| turn.gist()).collect();
        self.templates.render("chapter", &json!({"lines": lines}))
    }

    /// The start of a request: what doesn't depend on the action, and so can be read before the player acts.
    pub fn preamble(&self, briefing: &Briefing) -> Result<String> {
        Ok(self.scene(&briefing.pins, &[], None)? + &self.lead(briefing.lead.as_ref())?)
    }

    fn lead(&self, lead: Option<&Lead>) -> Result<String> {
        let Some(lead) = lead else {
            return Ok(String::new());
        };
        let listed = |text: &String| Vec::from_iter((!text.is_empty()).then(|| text.clone()));
        let variables = json!({"pressures": lead.pressures, "places": listed(&lead.place), "cast": lead.cast, "feelings": listed(&lead.feeling), "secrets": lead.secrets, "hooks": lead.hooks});
        Ok(paragraph(
            self.guardrails
                .defuse(&self.templates.render("beat", &variables)?),
        ))
    }

    /// Outside text, as a call's value holds it.
    pub fn spell(&self, text: &str) -> String {
        self.form.escape(&self.guardrails.defuse(text))
    }

    /// Response 2 as the save holds it: the narration and the whole record.
    pub fn second_response(&self, calls: &Calls, record: &Record) -> Result<String> {
        Ok(format!(
            "{}\n\n{}",
            calls.text,
            self.record(calls, &record.lines())?
        ))
    }

    fn record(&self, calls: &Calls, lines: &[String]) -> Result<String> {
        self.templates.render(
            "record",
            &json!({"lines": lines, "edited": !calls.detail.is_empty()}),
        )
    }

    /// From the end of Response 1 to the next action. `story` doesn't have this turn yet.
    pub fn aftermath(&self, calls: &Calls, ruling: &Ruling, story: &Story) -> Result<String> {
        let record = self.record_in_context(calls, &ruling.changes, &ruling.record)?;
        Ok(format!(
            "{}{record}{}",
            self.frame.after_calls,
            self.after_record(story, &ruling.record)?
        ))
    }

    /// The player's next message opens with what is new in the scene, so that it is read before they act.
    pub fn after_record(&self, story: &Story, record: &Record) -> Result<String> {
        let names = &self.templates.names.offer(story, record);
        Ok(self.frame.after_record.clone()
            + &self.scene(&news(story.record(), record), names, record.pressure())?)
    }

    /// A saved step that follows `story`, as the context holds it. An edit opens the player's next message.
    pub fn past_step(&self, step: &Step, story: &Story) -> Result<String> {
        let mut ruling = Ruling {
            record: story.record().clone(),
            changes: step.changes().to_vec(),
        };
        ruling.record.apply(step.changes());
        if let Some(turn) = step.turn() {
            return Ok(self.request(story, &turn.action, &turn.briefing)?
                + &self.first_response(&turn.calls)
                + &self.aftermath(&turn.calls, &ruling, story)?);
        }
        // Facts from before the opening scene come only by recall, so there can be any number.
        ruling
            .changes
            .retain(|change| !story.record().is_blank() || !matches!(change, Change::Fact(_)));
        match &ruling.record.lines_of_edit(&ruling.changes)[..] {
            [] => Ok(String::new()),
            lines => Ok(paragraph(
                self.templates
                    .render("edit", &json!({"lines": self.defused(lines)}))?,
            )),
        }
    }

    /// What stands in for turns that no longer fit. It opens the player's next message.
    pub fn recap(&self, premise: &str, lines: &[String]) -> Result<String> {
        Ok(paragraph(self.templates.render(
            "recap",
            &json!({"premise": self.guardrails.defuse(premise), "lines": self.defused(lines)}),
        )?))
    }

    pub fn first_response(&self, calls: &Calls) -> String {
        self.form
            .render(calls, |value| self.guardrails.defuse(value))
    }

    fn defused(&self, lines: &[String]) -> Vec<String> {
        lines
            .iter()
            .map(|line| self.guardrails.defuse(line))
            .collect()
    }

    fn scene(
        &self,
        lines: &[String],
        names: &[String],
        pressure: Option<Pressure>,
    ) -> Result<String> {
        let (hooks, agendas) = match pressure {
            Some(Pressure::Hook(hook)) => (json!([hook.text]), json!([])),
            Some(Pressure::Agenda { who, wish }) => {
                (json!([]), json!([{"name": who.name, "wish": wish}]))
            }
            None => (json!([]), json!([])),
        };
        let text = self.templates.render(
            "scene",
            &json!({"lines": lines, "names": names, "hooks": hooks, "agendas": agendas}),
        )?;
        Ok(paragraph(self.guardrails.defuse(&text)))
    }

    fn briefed(&self, action: &Action, briefing: &Briefing) -> Result<String> {
        let recall = if briefing.recalled.is_empty() {
            String::new()
        } else {
            self.recall(&briefing.recalled)?
        };
        let [setback, cost, twist] = [Outcome::Setback, Outcome::Cost, Outcome::Twist]
            .map(|outcome| briefing.roll.is_some_and(|roll| roll.outcome() == outcome));
        let dice = self.templates.render(
            "dice",
            &json!({"claim": is_claim(action), "setback": setback, "cost": cost, "twist": twist}),
        )?;
        // It comes last, where a small planner heeds it.
        let epilogue = briefing
            .lead
            .iter()
            .filter(|lead| lead.is_epilogue)
            .map(|_| self.templates.render("epilogue", &json!({})))
            .collect::<Result<String>>()?;
        let message = if action.manner == Manner::Continue && !epilogue.is_empty() {
            String::new()
        } else {
            self.message(action)? + "\n"
        };
        Ok(format!("{recall}{message}{}{epilogue}", paragraph(dice))
            .trim_end()
            .to_owned())
    }

    fn message(&self, action: &Action) -> Result<String> {
        let text = self.guardrails.defuse(&action.text);
        let variables = match action.manner {
            Manner::Opening => json!({"premise": text}),
            Manner::Continue => json!({}),
            _ => json!({"action": text}),
        };
        self.templates.render(prompt_for(action.manner), &variables)
    }

    /// Response 2 as the planner sees it. Only a planner that must write it all needs to see it all.
    fn record_in_context(
        &self,
        calls: &Calls,
        changes: &[Change],
        record: &Record,
    ) -> Result<String> {
        let text = if self.repeats_narration() {
            self.second_response(calls, record)?
        } else {
            self.record(calls, &record.lines_of(changes))?
        };
        Ok(self.guardrails.defuse(&text))
    }

    fn repeats_narration(&self) -> bool {
        self.settings.protocol.mode == Mode::Free
    }

    fn system_prompt(&self) -> Result<(String, Record)> {
        let (mut record, mut turns, mut scene) = (Record::default(), Vec::new(), String::new());
        let has_ambience = self.settings.has_ambience();
        for turn in &self.templates.example {
            let (ruling, _) = Ruling::of(&turn.calls, &record)
                .context("prompts/example.toml breaks the rules")?;
            let action = Action::new(
                if record.is_blank() {
                    Manner::Opening
                } else {
                    Manner::Do
                },
                &turn.action,
            );
            let message = scene
                + &self.briefed(
                    &action,
                    &Briefing {
                        roll: turn.roll,
                        ..Briefing::default()
                    },
                )?;
            scene = self.scene(&news(&record, &ruling.record), &[], None)?;
            turns.push(json!({
                "message": message,
                "calls": self.first_response(&Calls { sound: if has_ambience { turn.calls.sound.clone() } else { String::new() }, ..turn.calls.clone() }),
                "results": tool_results(),
                "record": self.record_in_context(&turn.calls, &ruling.changes, &ruling.record)?,
            }));
            record = ruling.record;
        }
        let variables = json!({
            "example": self.templates.render("example", &json!({"turns": turns}))?,
            "min_words": self.settings.narration.min_words,
            "max_words": self.settings.narration.max_words,
            "for_everyone": self.settings.content.rating == Rating::Everyone,
            "for_adults": self.settings.content.rating == Rating::Mature,
            "repeats_narration": self.repeats_narration(),
            "has_ambience": has_ambience,
        });
        Ok((self.templates.render("system", &variables)?, record))
    }
}

/// The scene's lines that a turn has changed.
fn news(before: &Record, after: &Record) -> Vec<String> {
    let (old, mut lines) = (before.scene_lines(), after.scene_lines());
    lines.retain(|line| !old.contains(line));
    lines
}

fn paragraph(text: String) -> String {
    if text.is_empty() { text } else { text + "\n\n" }
}

pub fn prompt_for(manner: Manner) -> &'static str {
    match manner {
        Manner::Opening => "opening",
        Manner::Do => "action",
        Manner::Say => "say",
        Manner::Story => "story",
        Manner::Continue => "continue",
    }
}
