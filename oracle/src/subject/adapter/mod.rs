//! A compiler in another process, which speaks the protocol of docs/protocol.md.
//!
//! The command starts the adapter once, to hear its [greeting](greeting). Workers are handed that,
//! and start a process of their own only when they have something to compile. Each process runs
//! under a [keeper](keeper), and whatever it does wrong after its greeting becomes a finding.

mod child;
mod function;
mod greeting;
mod hello;
mod keeper;
mod remote;
mod repertoire;
mod reply;
mod request;
mod session;
#[cfg(test)]
mod tests;
mod unit;
mod wire;

use std::cell::{RefCell, RefMut};
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use sidexit_ir::Target;

use super::{Subject, Support};
use greeting::Greeting;
pub(crate) use keeper::keep;
use remote::Remote;
pub(crate) use remote::Runner;
use repertoire::Repertoire;
use session::Session;

/// A program that the command line names, and what it has said of itself.
#[derive(Clone)]
pub(crate) struct Adapter {
    pub command: String,
    words: Vec<String>,
    /// The line that `greeting` was read from.
    pub greeting_line: String,
    /// A process has one, and a subject's name and options must last as long as that.
    greeting: &'static Greeting,
    targets: Arc<[OnTarget]>,
}

struct OnTarget {
    target: Target,
    repertoire: Arc<Repertoire>,
    support: Support,
}

impl fmt::Debug for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Adapter").field(&self.command).finish()
    }
}

/// `command` is split as a shell would split it, and is not run by one.
fn words_of(command: &str) -> Result<Vec<String>, String> {
    let words = shlex::split(command).ok_or("--subject-cmd has a quote that is not closed")?;
    if words.is_empty() { Err("--subject-cmd names no program".into()) } else { Ok(words) }
}

fn blamed(command: &str, cause: &str) -> String {
    format!("the adapter `{command}` cannot be used: {cause}")
}

impl Adapter {
    /// Starts the program for its greeting alone. `hear` is told what it is preparing.
    pub fn greet(command: &str, hear: &mut dyn FnMut(&str)) -> Result<Adapter, String> {
        let greeted = hello::start(&words_of(command)?, hello::FIRST_LIMIT, hear);
        let line = greeted.map_err(|cause| blamed(command, &cause))?.line;
        Adapter::from_greeting(command, line)
    }

    pub fn from_greeting(command: &str, greeting_line: String) -> Result<Adapter, String> {
        let parsed = Greeting::parse(greeting_line.as_bytes()).map_err(|flaw| flaw.to_string())?;
        let greeting: &'static Greeting = Box::leak(Box::new(parsed));
        let on_target = |&target: &Target| {
            let repertoire = Arc::new(Repertoire::new(greeting, target));
            OnTarget { target, support: repertoire.support(greeting, target), repertoire }
        };
        Ok(Adapter {
            command: command.into(),
            words: words_of(command)?,
            greeting_line,
            greeting,
            targets: Target::EVERY.iter().map(on_target).collect(),
        })
    }

    pub fn name(&self) -> &'static str {
        &self.greeting.name
    }

    pub fn is_slow(&self) -> bool {
        self.greeting.slow
    }

    /// With the name, unless that is in it already.
    pub fn version(&self) -> String {
        let Greeting { name, version, .. } = self.greeting;
        let has_name = version.to_lowercase().contains(&name.to_lowercase());
        if has_name { version.clone() } else { format!("{name} {version}") }
    }

    /// The files and folders that its behaviour depends on, if it has said.
    fn sources(&self) -> Option<Vec<PathBuf>> {
        let named = self.words.iter().map(Path::new).filter(|path| path.is_file());
        Some(self.greeting.sources.clone()?.into_iter().chain(named.map(Into::into)).collect())
    }

    fn on(&self, target: Target) -> &OnTarget {
        self.targets.iter().find(|on| on.target == target).expect("every target is listed")
    }

    fn blamed(&self, cause: &str) -> String {
        blamed(&self.command, cause)
    }

    pub fn connect(&self) -> Connection {
        Connection { adapter: self.clone(), session: Rc::new(Session::new(self.clone()).into()) }
    }
}

/// One process of an adapter. A worker's harnesses share it, and take turns by whole cases.
#[derive(Clone)]
pub(crate) struct Connection {
    adapter: Adapter,
    session: Rc<RefCell<Session>>,
}

impl Connection {
    fn session(&self) -> RefMut<'_, Session> {
        self.session.borrow_mut()
    }

    pub fn subject(&self) -> Box<dyn Subject> {
        Box::new(Remote::new(self.clone()))
    }

    /// It starts by itself when it has something to compile.
    pub fn start(&self) -> Result<(), String> {
        _ = self.session().connect(false);
        self.check_alive()
    }

    /// The words of its command that name no file.
    pub fn arguments(&self) -> Vec<&str> {
        let words = self.adapter.words.iter().map(String::as_str);
        words.filter(|word| !Path::new(word).is_file()).collect()
    }

    /// Fails once the adapter could not be started again.
    pub fn check_alive(&self) -> Result<(), String> {
        self.session().failure.clone().map_or(Ok(()), Err)
    }

    /// Whether it has hung since this was last asked.
    pub fn take_hang(&self) -> bool {
        std::mem::take(&mut self.session().has_hung)
    }
}
