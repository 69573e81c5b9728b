//! Decides, cell by cell, whether a trace could come from steps that took effect one at a time.

use std::collections::{BTreeMap, BTreeSet};

use omnatomic_check_kernels::{Form, Format, Outcome};

use super::Cells;
use super::script::{Script, Step, Trace};
use crate::oracle::{self, Call, Exceptions, Match, after, same, show};
use crate::wire::Reply;
use crate::{Findings, Status, note};

/// A step, with what it returned.
#[derive(Clone, Copy)]
struct Event {
    call: Call,
    form: Form,
    returned: u128,
    status: u32,
}

/// All that happened to one cell.
struct History<'a> {
    format: Format,
    exceptions: Exceptions,
    first: u128,
    last: u128,
    stated: Option<u128>,
    events: &'a [Event],
}

pub(super) fn verify(cells: Cells, script: &Script, trace: &Trace) -> Findings {
    let mut by_cell: Vec<(Step, Reply)> = script
        .steps
        .iter()
        .zip(&trace.replies)
        .filter_map(|(&step, &reply)| Some((step?, reply)))
        .collect();
    by_cell.sort_by_key(|(step, _)| step.cell);

    // The lanes of a sum are atomic one by one, so each has a history of its own.
    let whole = cells.subject.format;
    let (format, parts) = if cells.subject.lane_by_lane {
        (Format { lanes: 1, ..whole }, whole.lanes)
    } else {
        (whole, 1)
    };
    let mut findings = Findings::new();
    let mut events = Vec::new();
    let mut rest = &by_cell[..];
    for (cell, (start, &last)) in script.cells.iter().zip(&trace.cells).enumerate() {
        let own;
        (own, rest) = rest.split_at(
            rest.iter()
                .take_while(|(step, _)| step.cell == cell)
                .count(),
        );
        for index in 0..parts {
            let part = |value| {
                if parts == 1 {
                    value
                } else {
                    oracle::lane(whole, value, index)
                }
            };
            events.clear();
            events.extend(
                own.iter().map(
                    |&(Step { call, form, .. }, Reply { value, status })| Event {
                        call: Call {
                            operand: part(call.operand),
                            ..call
                        },
                        form,
                        returned: part(value),
                        status,
                    },
                ),
            );
            let history = History {
                format,
                exceptions: cells.exceptions,
                first: part(start.value),
                last: part(last),
                stated: start.stated.map(part),
                events: &events,
            };
            let status = history
                .check()
                .map_or_else(Status::failed, |exceptions| Status::Passed {
                    results: events.len(),
                    exceptions,
                });
            note(&mut findings, start.test, status);
        }
    }
    findings
}

impl History<'_> {
    /// Returns how many results needed a hardware exception.
    fn check(&self) -> Result<usize, String> {
        let exceptions = match self.events {
            [] if self.last == self.first => 0,
            [] => {
                return Err(format!(
                    "a cell that nobody touched went from {} to {}",
                    self.show(self.first),
                    self.show(self.last)
                ));
            }
            [event] => self.single(event)?,
            [event, ..] if event.form == Form::Old => self.chain().map(|()| 0)?,
            _ => self.total().map(|()| 0)?,
        };
        match self.stated {
            Some(stated) if exceptions == 0 && !same(self.format, stated, self.last) => {
                Err(format!(
                    "the cell holds {}, not {}",
                    self.show(self.last),
                    self.show(stated)
                ))
            }
            _ => Ok(exceptions),
        }
    }

    fn show(&self, value: u128) -> String {
        show(self.format, value)
    }

    fn describe(&self, old: u128, Event { call, form, .. }: &Event) -> String {
        let returns = match form {
            Form::Plain => "",
            Form::Old => ", returning the old value,",
            Form::New => ", returning the new value,",
        };
        format!(
            "{}({}){returns} on {}",
            call.op.name(),
            self.show(call.operand),
            self.show(old)
        )
    }

    fn check_status(&self, old: u128, event: &Event) -> Result<(), String> {
        let wanted = match () {
            () if oracle::panics(self.format, event.call) => 0,
            () if oracle::refuses(old, event.call) => Outcome::REFUSED,
            () => Outcome::DONE,
        };
        let what = match event.status {
            status if status == wanted => return Ok(()),
            Outcome::DONE => "should not have succeeded".into(),
            Outcome::REFUSED => format!("failed, expecting {}", self.show(event.call.expected)),
            _ => "did not return".into(),
        };
        Err(format!("{} {what}", self.describe(old, event)))
    }

    fn single(&self, event: &Event) -> Result<usize, String> {
        self.check_status(self.first, event)?;
        let wrong = |what, got, wanted| {
            format!(
                "{} {what} {}, not {}",
                self.describe(self.first, event),
                self.show(got),
                self.show(wanted)
            )
        };
        let judge =
            |what, got| match self
                .exceptions
                .judge(self.format, self.first, event.call, got)
            {
                Match::Wrong => Err(wrong(what, got, after(self.format, self.first, event.call))),
                verdict => Ok(verdict == Match::Excepted),
            };
        let excepted = match event.form {
            _ if oracle::panics(self.format, event.call) => false,
            Form::Old if event.returned != self.first => {
                return Err(wrong("returned", event.returned, self.first));
            }
            Form::New => judge("returned", event.returned)?,
            Form::Old | Form::Plain => false,
        };
        Ok((judge("left", self.last)? || excepted).into())
    }

    /// Each step leads from the value that it returned to the oracle's next one. They had an order
    /// exactly if those edges form one walk from the first value to the last: every value is left
    /// as often as it is reached, and none is cut off from the first.
    fn chain(&self) -> Result<(), String> {
        let mut edges: BTreeMap<u128, Vec<u128>> = BTreeMap::new();
        let mut arrivals = BTreeMap::from([(self.first, 1)]);
        for event in self.events {
            self.check_status(event.returned, event)?;
            let next = after(self.format, event.returned, event.call);
            edges.entry(event.returned).or_default().push(next);
            *arrivals.entry(next).or_default() += 1;
        }
        let mut reached = BTreeSet::from([self.first]);
        let mut frontier = vec![self.first];
        while let Some(value) = frontier.pop() {
            frontier.extend(
                edges
                    .get(&value)
                    .into_iter()
                    .flatten()
                    .filter(|&&next| reached.insert(next)),
            );
        }
        let departures =
            |value| edges.get(value).map_or(0, Vec::len) + usize::from(*value == self.last);
        let odd = edges.keys().chain([&self.last]).find(|&value| {
            !reached.contains(value) || arrivals.get(value) != Some(&departures(value))
        });
        odd.map_or(Ok(()), |&value| {
            let count = self.events.len();
            let value = self.show(value);
            Err(format!(
                "no order of {count} contending steps explains how often the cell held {value}"
            ))
        })
    }

    /// For steps whose order cannot matter. Identical ones each return a different term of one sequence.
    fn total(&self) -> Result<(), String> {
        let mut value = self.first;
        let mut wanted = Vec::new();
        let mut returned = Vec::new();
        for event in self.events {
            self.check_status(value, event)?;
            value = after(self.format, value, event.call);
            if event.form == Form::New {
                wanted.push(value);
                returned.push(event.returned);
            }
        }
        wanted.sort_unstable();
        returned.sort_unstable();
        let count = self.events.len();
        if !same(self.format, value, self.last) {
            Err(format!(
                "{count} contending steps left {}, not {}",
                self.show(self.last),
                self.show(value)
            ))
        } else if wanted != returned {
            Err(format!(
                "{count} contending steps did not each return a new value of their own"
            ))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use omnatomic_check_kernels::{Kind, Op};

    use super::*;

    /// Steps of `(operation, operand, returned)` on a u32 that starts at 0.
    fn accepts(form: Form, steps: &[(Op, u128, u128)], last: u128) -> bool {
        let event = |&(op, operand, returned)| Event {
            call: Call {
                op,
                operand,
                expected: 0,
            },
            form,
            returned,
            status: Outcome::DONE,
        };
        let events: Vec<_> = steps.iter().map(event).collect();
        let format = Format {
            kind: Kind::Unsigned,
            bits: 32,
            lanes: 1,
        };
        History {
            format,
            exceptions: Exceptions::None,
            first: 0,
            last,
            stated: None,
            events: &events,
        }
        .check()
        .is_ok()
    }

    #[test]
    fn only_histories_that_have_an_order_pass() {
        assert!(accepts(Form::Old, &[(Op::Mul, 3, 2), (Op::Add, 2, 0)], 6));
        assert!(
            !accepts(Form::Old, &[(Op::Mul, 3, 2), (Op::Add, 2, 0)], 2),
            "a lost write"
        );
        assert!(
            !accepts(Form::Old, &[(Op::Add, 1, 0), (Op::Add, 1, 0)], 2),
            "a ticket given twice"
        );
        assert!(
            !accepts(Form::Old, &[(Op::Swap, 5, 6), (Op::Swap, 6, 5)], 0),
            "values from nowhere"
        );
        assert!(accepts(Form::New, &[(Op::Add, 1, 2), (Op::Add, 1, 1)], 2));
        assert!(
            !accepts(Form::New, &[(Op::Add, 1, 2), (Op::Add, 1, 2)], 2),
            "a new value read afterwards"
        );
        assert!(
            !accepts(Form::Plain, &[(Op::Add, 1, 0), (Op::Add, 1, 0)], 1),
            "a short total"
        );
    }
}
