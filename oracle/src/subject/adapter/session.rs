//! The conversation with an adapter, from case to case and across its deaths.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use libc::{SIGABRT, SIGKILL, SIGTERM};
use sidexit_ir::Target;

use super::Adapter;
use super::child::{Child, Patience, Silence};
use super::hello::{self, LATER_LIMIT};
use super::reply::{Reply, fields_for};
use super::request::Request;
use super::wire::{Flaw, shortened};
use crate::subject::Refusal;
use crate::subject::last_words::{gist, last_words, quotation};
use crate::verdict::Evidence;

const MOST_REPLY_BYTES: usize = 64 << 20;
/// How much a listing shows of one request or reply, and a finding of an error.
const SHOWN_CHARS: usize = 100_000;
const ERROR_CHARS: usize = 400;

/// A request of the present case.
struct Said {
    name: &'static str,
    /// A later function for the same loop replaces this one.
    function_for: Option<u32>,
    line: String,
    fields: &'static [&'static str],
    limit: Duration,
    /// Empty if none came.
    reply: Vec<u8>,
}

pub(super) struct Session {
    adapter: Adapter,
    /// It starts when it is needed, and again after each death.
    child: Option<Child>,
    wants_restart: bool,
    target: Target,
    options: BTreeMap<String, String>,
    said: Vec<Said>,
    /// What it had printed when it was lost in this case.
    printed_at_loss: Option<String>,
    /// The whole of an `error` in this case.
    error: String,
    listing: Option<String>,
    /// Why it could not be started again. That is no finding, and ends the command.
    pub failure: Option<String>,
    pub has_hung: bool,
}

impl Session {
    pub fn new(adapter: Adapter) -> Session {
        Session {
            adapter,
            child: None,
            wants_restart: false,
            target: Target::HOST,
            options: BTreeMap::new(),
            said: Vec::new(),
            printed_at_loss: None,
            error: String::new(),
            listing: None,
            failure: None,
            has_hung: false,
        }
    }

    /// The adapter hears of the case along with its first request, which saves a round trip.
    pub fn start_case(&mut self, target: Target, options: BTreeMap<String, String>) {
        self.target = target;
        self.options = options;
        self.said.clear();
        self.printed_at_loss = None;
        self.error.clear();
        self.listing = None;
    }

    /// Sends `request`, and has `read` check what the reply holds.
    pub fn ask<T>(
        &mut self,
        request: &Request<'_>,
        limit: Duration,
        read: impl FnOnce(Reply) -> Result<T, Flaw>,
    ) -> Result<T, Refusal> {
        let first = self.said.len();
        if first == 0 {
            self.said.push(Said::new(&self.case_request(false), limit));
        }
        self.said.push(Said::new(request, limit));
        let reply = self.exchange(first)?;
        read(reply).map_err(|flaw| self.reject(request.name(), &flaw))
    }

    fn case_request(&self, listing: bool) -> Request<'_> {
        Request::Case { target: self.target.name(), options: &self.options, listing }
    }

    pub fn connect(&mut self, starts_case: bool) -> Result<&mut Child, Refusal> {
        if starts_case && std::mem::take(&mut self.wants_restart) {
            self.child = None;
        }
        if self.child.is_none() && self.failure.is_none() {
            match self.restart() {
                Ok(child) => self.child = Some(child),
                Err(cause) => self.failure = Some(self.adapter.blamed(&cause)),
            }
        }
        self.child.as_mut().ok_or_else(|| Refusal::limit("the adapter does not start"))
    }

    fn restart(&self) -> Result<Child, String> {
        let greeted = hello::start(&self.adapter.words, LATER_LIMIT, &mut |_| {})?;
        let first = self.adapter.greeting;
        let now = &greeted.greeting;
        if now.name != first.name || now.version != first.version || now.mode != first.mode {
            return Err(format!(
                "it has changed from {} {} to {} {} while sidexit runs",
                first.name, first.version, now.name, now.version
            ));
        }
        Ok(greeted.child)
    }

    /// Sends all that is said from position `first` on, and gives the reply to the last of it.
    fn exchange(&mut self, first: usize) -> Result<Reply, Refusal> {
        self.connect(first == 0)?;
        let child = self.child.as_mut().expect("it is connected");
        for said in &self.said[first..] {
            child.queue(&said.line);
        }
        let mut last = Reply::default();
        for position in first..self.said.len() {
            last = self.receive(position)?;
            if last.error.is_some() || last.limit.is_some() {
                // The reply to a request that went along with this one is of no use.
                self.wants_restart |= position + 1 < self.said.len();
                break;
            }
        }
        if let Some(error) = last.error {
            let first_line = error.lines().find(|line| !line.trim().is_empty());
            let cause = shortened(first_line.unwrap_or("no message"), ERROR_CHARS);
            self.error = error;
            let message = |cause: &str| format!("the adapter reports an error: {cause}");
            let detail = message(&gist(&cause));
            return Err(Refusal::of_adapter(message(&cause), detail, Evidence::Unspecific));
        }
        match &last.limit {
            Some(limit) => Err(Refusal::limit(shortened(limit, ERROR_CHARS))),
            None => Ok(last),
        }
    }

    fn receive(&mut self, position: usize) -> Result<Reply, Refusal> {
        let is_last = position + 1 == self.said.len();
        let Said { name, fields, limit, .. } = self.said[position];
        let child = self.child.as_mut().expect("it is connected");
        let line = match child.read_line(Patience::Effort(limit), MOST_REPLY_BYTES) {
            Ok(line) => line,
            Err(silence) => return Err(self.mourn(name, silence)),
        };
        let mut parsed = Reply::parse(&line, fields);
        if parsed.is_ok() && is_last && !child.surplus().is_empty() {
            parsed = Err(Flaw::quoting("more follows it, which answers nothing", child.surplus()));
        }
        self.said[position].reply = line;
        let reply = parsed.map_err(|flaw| self.reject(name, &flaw))?;
        self.wants_restart |= reply.restart;
        if is_last && let Some(child) = &mut self.child {
            _ = std::io::stderr().write_all(child.take_printed().as_bytes());
        }
        Ok(reply)
    }

    /// Ends the process, and gives what it printed last.
    fn lose_child(&mut self) -> &str {
        let printed = self.child.take().map(|mut child| child.take_printed());
        self.printed_at_loss.insert(printed.unwrap_or_default())
    }

    /// What else it has written, and what it takes the case to be, can no longer be known.
    fn reject(&mut self, request: &str, flaw: &Flaw) -> Refusal {
        let number = self.child.as_ref().map_or(0, |child| child.lines_read);
        self.lose_child();
        let wrong = format!("the adapter's reply to `{request}` is wrong");
        let message = format!("{wrong}, in line {number} of its output: {flaw}");
        // A cause may quote the reply, or name a line or a column.
        let kind = flaw.cause.split(['"', ':']).next().unwrap_or_default();
        let detail = format!("{wrong}: {}", gist(&Flaw::new(&flaw.field, kind).to_string()));
        Refusal::of_adapter(message, detail, Evidence::Unspecific)
    }

    fn mourn(&mut self, request: &str, silence: Silence) -> Refusal {
        let manner = match silence {
            Silence::Exited(status) => format!("exits with status {status}"),
            Silence::Signalled(signal) => format!("dies of signal {signal}"),
            Silence::OutOfTime => "does not reply".into(),
            Silence::TooLong => format!("replies with over {} MiB", MOST_REPLY_BYTES >> 20),
        };
        // A bug need not care whether it meets a loop or a bridge.
        let when = match request {
            "case" => "at the start of a case",
            "buffer" => "while it makes a buffer",
            "run" => "in a run",
            _ => "while it compiles",
        };
        let manner = format!("the adapter {manner} {when}");
        self.has_hung |= silence == Silence::OutOfTime;
        let printed = self.lose_child();
        let words = match silence {
            Silence::OutOfTime => {
                return Refusal::of_adapter(manner.clone(), manner, Evidence::NoReply);
            }
            Silence::TooLong => None,
            Silence::Exited(_) | Silence::Signalled(SIGABRT) => last_words(printed, true),
            Silence::Signalled(_) => last_words(printed, false),
        };
        match words {
            Some(words) => {
                let detail = format!("{manner}: {}", gist(&words));
                Refusal::of_adapter(format!("{manner}: {words}"), detail, Evidence::Unspecific)
            }
            None if matches!(silence, Silence::Signalled(SIGKILL | SIGTERM)) => {
                Refusal::of_adapter(manner.clone(), manner, Evidence::Killed)
            }
            None => Refusal::of_adapter(manner.clone(), manner, Evidence::SilentDeath),
        }
    }

    /// The adapter's own listings of the present case, or else all that was said in it.
    pub fn listing(&mut self) -> String {
        if let Some(listing) = &self.listing {
            return listing.clone();
        }
        let mut text = quotation(self.printed_at_loss.as_deref().unwrap_or_default());
        if self.error.trim().contains('\n') {
            text += &format!("\nThe adapter's error:\n{}\n", self.error.trim_end());
        }
        let conversation = self.conversation();
        let own = if self.printed_at_loss.is_none() { self.own_listings() } else { String::new() };
        text += if own.is_empty() { &conversation } else { &own };
        self.listing.insert(text.trim_start_matches('\n').into()).clone()
    }

    fn conversation(&self) -> String {
        let mut text = String::new();
        for Said { line, reply, .. } in &self.said {
            text += &format!("→ {}\n", shortened(line, SHOWN_CHARS));
            if !reply.is_empty() {
                text += &format!("← {}\n", shortened(&String::from_utf8_lossy(reply), SHOWN_CHARS));
            }
        }
        if text.is_empty() { text } else { format!("\nThe requests and replies:\n{text}") }
    }

    /// Listings cost time, so they are asked for only by saying the case again, without its runs.
    fn own_listings(&mut self) -> String {
        let said = std::mem::take(&mut self.said);
        let mut text = String::new();
        for (position, original) in said.iter().enumerate() {
            let is_replaced = original.function_for.is_some()
                && said[position + 1..].iter().any(|it| it.function_for == original.function_for);
            if is_replaced || original.name == "run" {
                continue;
            }
            let mut again = Said { line: original.line.clone(), reply: Vec::new(), ..*original };
            if position == 0 {
                again.line = self.case_request(true).line();
            }
            self.said.push(again);
            let last = self.said.len() - 1;
            let is_answered = self.exchange(last).is_ok();
            let reply = Reply::parse(&self.said[last].reply, original.fields).unwrap_or_default();
            if let Some(listing) = reply.listing {
                text += &format!("\n{}\n", listing.trim_end());
            }
            if !is_answered {
                break;
            }
        }
        text
    }
}

impl Said {
    fn new(request: &Request<'_>, limit: Duration) -> Said {
        let function_for = match request {
            Request::Function { r#loop, .. } => Some(*r#loop),
            _ => None,
        };
        Said {
            name: request.name(),
            function_for,
            line: request.line(),
            fields: fields_for(request),
            limit,
            reply: Vec::new(),
        }
    }
}
