//! Talewright, a local-first RPG narrator.
//!
//! The planner proposes, the engine decides, the save commits, and the screen shows. A front end
//! sends an [`engine::Command`] and shows the [`engine::Event`]s that come back:
//!
//! 1. The dice fall, and [`memory`] finds what bears on the action. The [`narrator`] has the planner
//!    write two tool calls, and streams the narration past the guards.
//! 2. The rules in [`story`] turn those calls into changes of the continuity record.
//! 3. The [`campaign`] commits the turn. Only then has it happened.
//! 4. [`media`] speaks each sentence as it comes, and paints the scene from the record.
//!
//! A module imports only from the levels below it: `story`, `infer` and `config`; then `narrator`,
//! `memory`, `campaign` and `media`; then `engine`; then `ui`, `export` and `eval`; then `bench` and `serve`; then `cli`.

pub mod bench;
pub mod campaign;
pub mod cli;
pub mod config;
pub mod engine;
pub mod eval;
pub mod export;
pub mod import;
pub mod infer;
pub mod media;
pub mod memory;
pub mod narrator;
pub mod serve;
pub mod story;
pub mod ui;
