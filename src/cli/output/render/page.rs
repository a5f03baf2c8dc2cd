//! Lays text out to a width. Everything goes through here, so no text from a cluster reaches a terminal raw.

use comfy_table::{Table, presets::NOTHING};

use crate::cli::output::terminal::printable;

/// The terminal's width, within what is easy to read; 80 without a terminal.
pub fn width() -> usize {
    Table::new()
        .width()
        .filter(|columns| *columns > 0)
        .map_or(80, usize::from)
        .clamp(60, 120)
}

/// A table on its own.
pub fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    let mut page = Page::new(width());
    page.table(0, header, rows);
    page.finish()
}

pub struct Page {
    text: String,
    width: usize,
    omitted: Option<String>,
}

impl Page {
    pub fn new(width: usize) -> Self {
        Self {
            text: String::new(),
            width,
            omitted: None,
        }
    }

    /// Leaves this text out of the paragraphs and tables that follow.
    pub fn omit(&mut self, text: Option<&str>) {
        self.omitted = text.map(str::to_owned);
    }

    fn shown(&self, text: &str) -> String {
        match &self.omitted {
            Some(omitted) => printable(text).replace(omitted, ""),
            None => printable(text).into_owned(),
        }
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn heading(&mut self, title: &str) {
        self.gap();
        self.paragraph(0, title);
    }

    /// A line that is never broken, so that it can be copied.
    pub fn verbatim(&mut self, indent: usize, line: &str) {
        self.text.extend(std::iter::repeat_n(' ', indent));
        self.text.push_str(printable(line).trim_end());
        self.text.push('\n');
    }

    pub fn paragraph(&mut self, indent: usize, text: &str) {
        self.labelled(indent, "", text);
    }

    /// A paragraph whose later lines start under the end of `label`.
    pub fn labelled(&mut self, indent: usize, label: &str, text: &str) {
        self.wrap(indent, label, label.chars().count(), text);
    }

    /// An entry of a list. If it takes more than one line, the later ones are indented.
    pub fn item(&mut self, indent: usize, text: &str) {
        self.wrap(indent, "", 4, text);
    }

    /// Words stay whole, since many are names.
    fn wrap(&mut self, indent: usize, label: &str, margin: usize, text: &str) {
        let room = self.width.saturating_sub(indent);
        let (mut line, mut used, mut has_words) = (label.to_owned(), label.chars().count(), false);
        for word in self.shown(text).split(' ') {
            let length = word.chars().count();
            if has_words && used + 1 + length > room {
                self.verbatim(indent, &line);
                (line, used) = (" ".repeat(margin), margin);
            } else if has_words {
                line.push(' ');
                used += 1;
            }
            line.push_str(word);
            (used, has_words) = (used + length, has_words || length > 0);
        }
        self.verbatim(indent, &line);
    }

    /// Aligned columns. If they are too wide, the first, which holds names, moves to lines of its own.
    pub fn table(&mut self, indent: usize, header: &[&str], rows: &[Vec<String>]) {
        let rows = Vec::from_iter(
            rows.iter()
                .map(|row| Vec::from_iter(row.iter().map(|cell| self.shown(cell)))),
        );
        let lines = |from: usize| {
            let mut table = Table::new();
            table
                .load_style(NOTHING)
                .force_no_tty()
                .add_row(header.iter().skip(from).map(|cell| printable(cell)));
            table.add_rows(rows.iter().map(|row| row.iter().skip(from)));
            table
                .column_iter_mut()
                .for_each(|column| _ = column.set_padding((0, 2)));
            table.lines().collect::<Vec<_>>()
        };
        let whole = lines(0);
        if whole
            .iter()
            .all(|line| indent + line.trim_end().chars().count() <= self.width)
        {
            return whole.iter().for_each(|line| self.verbatim(indent, line));
        }
        let names = rows.iter().map(|row| row.first().map_or("", String::as_str));
        for (name, line) in std::iter::once("").chain(names).zip(lines(1)) {
            if !name.is_empty() {
                self.verbatim(indent, name);
            }
            self.verbatim(indent + 2, &line);
        }
    }
}

/// A bar of `cells` for 100%, from `before` to `after`: `#` stays, `-` goes, `+` comes. It ends in `>` past 100%.
pub fn bar(cells: usize, before: u32, after: u32) -> String {
    let filled = |percent: u32| ((percent.min(100) as usize * cells + 50) / 100).max(usize::from(percent > 0));
    let (stays, reaches) = (filled(before.min(after)), filled(before.max(after)));
    let change = if after > before { "+" } else { "-" };
    let end = if before.max(after) > 100 { '>' } else { ']' };
    format!("[{:cells$}{end}", "#".repeat(stays) + &change.repeat(reaches - stays))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_shows_what_stays_goes_and_comes() {
        let bars = [(0, 0), (1, 1), (80, 50), (20, 50), (130, 130)].map(|(before, after)| bar(10, before, after));
        assert_eq!(
            bars,
            [
                "[          ]",
                "[#         ]",
                "[#####---  ]",
                "[##+++     ]",
                "[##########>"
            ]
        );
    }

    #[test]
    fn words_stay_whole_and_control_characters_stay_out() {
        let mut page = Page::new(20);
        page.labelled(1, "Fix: ", "move a-name-longer-than-a-line to \x1b[2J now");
        assert_eq!(
            page.finish(),
            " Fix: move\n      a-name-longer-than-a-line\n      to \\u{1b}[2J\n      now\n"
        );
    }
}
