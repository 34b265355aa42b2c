//! The modifiers of an instruction. Each is taken as it is understood, so that an instruction with
//! one left over can be refused rather than run without it.

use super::rounding::Rounding;
use crate::types::Type;

pub(crate) struct Modifiers<'a>(Vec<&'a str>);

impl<'a> Modifiers<'a> {
    /// Splits the name of an instruction into its opcode and its modifiers.
    pub fn of(name: &'a str) -> (&'a str, Self) {
        let mut words = name.split('.');
        (words.next().unwrap_or(name), Self(words.collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Takes the first modifier that `read` understands.
    pub fn read<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let index = self.0.iter().position(|word| read(word).is_some())?;
        read(self.0.remove(index))
    }

    /// Takes each modifier that `understands` accepts, from the first on.
    pub fn take_all(&mut self, mut understands: impl FnMut(&str) -> bool) {
        self.0.retain(|word| !understands(word));
    }

    pub fn one_of(&mut self, words: &[&str]) -> Option<&'a str> {
        self.read(|word| words.contains(&word).then_some(word))
    }

    pub fn take(&mut self, word: &str) -> bool {
        self.one_of(&[word]).is_some()
    }

    pub fn choice<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        self.read(|word| table.iter().find(|it| it.0 == word).map(|it| it.1))
    }

    pub fn ty(&mut self) -> Option<Type> {
        self.read(Type::named)
    }

    /// Takes a rounding mode whose name ends in `suffix`: `i` for those that round to an integer.
    pub fn rounding(&mut self, suffix: &str) -> Option<Rounding> {
        self.read(|word| match word.strip_suffix(suffix)? {
            "rn" => Some(Rounding::Nearest),
            "rz" => Some(Rounding::Zero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            _ => None,
        })
    }
}
