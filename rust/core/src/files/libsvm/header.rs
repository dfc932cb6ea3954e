//! The lines of a LIBSVM model, and the keywords that it starts with.

use std::collections::HashMap;
use std::str::{FromStr, SplitWhitespace};

use crate::files::names::Named;
use crate::files::{FileError, Result};
use crate::memory;
use crate::svmlight::text::{self, content, or_invisible, quoted};

/// A program's header.
pub(super) struct Syntax {
    pub program: &'static str,
    pub keywords: &'static [&'static str],
    /// The line that follows it.
    pub end: &'static str,
}

pub(super) const LIBSVM: Syntax = Syntax { program: "LIBSVM", keywords: &KEYWORDS, end: "SV" };
const KEYWORDS: [&str; 13] = [
    "svm_type",
    "kernel_type",
    "degree",
    "gamma",
    "coef0",
    "nr_class",
    "total_sv",
    "rho",
    "label",
    "probA",
    "probB",
    "prob_density_marks",
    "nr_sv",
];

/// More of a word than this matches no choice, and is not shown in an error.
const LONGEST_WORD: usize = 64;

/// A kind of number in a model file.
pub(super) trait Number: FromStr {
    const DESCRIPTION: &str;

    fn is_valid(&self) -> bool {
        true
    }
}

impl Number for f64 {
    const DESCRIPTION: &str = "a finite number, such as -0.25 or 1e-3";

    fn is_valid(&self) -> bool {
        self.is_finite()
    }
}

impl Number for i32 {
    const DESCRIPTION: &str = "an integer of 32 bits";
}

impl Number for u32 {
    const DESCRIPTION: &str = "an integer from 0 to 2147483647";

    fn is_valid(&self) -> bool {
        i32::try_from(*self).is_ok()
    }
}

/// What remains of one line.
#[derive(Clone)]
pub(super) struct Line<'a> {
    pub number: usize,
    text: &'a str,
    pub words: SplitWhitespace<'a>,
}

impl Line<'_> {
    pub fn error(&self, cause: String) -> FileError {
        FileError::Malformed { line: self.number, cause: or_invisible(self.text, cause) }
    }

    pub fn parse<N: Number>(&self, word: &str, what: &str) -> Result<N> {
        word.parse().ok().filter(N::is_valid).ok_or_else(|| {
            self.error(format!("{what} must be {}; got {}", N::DESCRIPTION, quoted(word)))
        })
    }
}

/// The lines that are neither blank nor comments.
pub(super) fn lines(bytes: &[u8]) -> impl Iterator<Item = Result<Line<'_>>> {
    text::lines(bytes).zip(1..).filter_map(|(line, number)| match content(line) {
        Ok("") => None,
        Ok(text) => Some(Ok(Line { number, text, words: text.split_whitespace() })),
        Err(cause) => Some(Err(FileError::Malformed { line: number, cause })),
    })
}

/// Each keyword's values.
pub(super) struct Header<'a>(HashMap<&'a str, Line<'a>>);

impl<'a> Header<'a> {
    /// Takes lines up to and including the one that ends it.
    pub fn read(
        lines: &mut impl Iterator<Item = Result<Line<'a>>>,
        syntax: &Syntax,
    ) -> Result<Self> {
        let (Syntax { program, keywords, end }, mut entries) = (syntax, HashMap::new());
        for line in lines {
            let mut line = line?;
            let word = line.words.next().unwrap_or_default();
            let cause =
                match keywords.iter().copied().find(|known| known.eq_ignore_ascii_case(word)) {
                    Some(keyword) if entries.contains_key(keyword) => {
                        format!("{keyword} is given twice")
                    }
                    Some(keyword) => {
                        entries.insert(keyword, line);
                        continue;
                    }
                    None if word.eq_ignore_ascii_case(end) => return Ok(Self(entries)),
                    None => format!("{} is not a keyword of {program}'s models", quoted(word)),
                };
            return Err(line.error(cause));
        }
        Err(FileError::Truncated(format!("it ends before the line {end}")))
    }

    pub fn has(&self, keyword: &str) -> bool {
        self.0.contains_key(keyword)
    }

    /// The keyword's line, which must have `count` values.
    fn line(&self, keyword: &str, count: usize) -> Result<Line<'a>> {
        let missing = || FileError::Inconsistent(format!("the header has no {keyword}"));
        let line = self.0.get(keyword).ok_or_else(missing)?;
        match line.words.clone().count() {
            given if given == count => Ok(line.clone()),
            given => Err(FileError::Inconsistent(format!(
                "{keyword} on line {} has {given} values instead of {count}",
                line.number
            ))),
        }
    }

    pub fn numbers<N: Number>(&self, keyword: &str, count: usize) -> Result<Vec<N>> {
        let line = self.line(keyword, count)?;
        let mut numbers = memory::with_capacity(count)?;
        for word in line.words.clone() {
            numbers.push(line.parse(word, keyword)?);
        }
        Ok(numbers)
    }

    pub fn number<N: Number + Copy>(&self, keyword: &str) -> Result<N> {
        Ok(self.numbers(keyword, 1)?[0])
    }

    /// In lower case.
    pub fn word(&self, keyword: &str) -> Result<String> {
        let word = self.line(keyword, 1)?.words.next().unwrap_or_default();
        Ok(word.chars().take(LONGEST_WORD).collect::<String>().to_ascii_lowercase())
    }

    pub fn choice<C: Named>(&self) -> Result<C> {
        let word = self.word(C::WHAT)?;
        // SVM.NET writes the names of LIBSVM's constants.
        C::from_word(if word == "poly" { "polynomial" } else { &word })
    }
}
