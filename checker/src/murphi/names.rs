//! Murphi identifiers for a protocol's names, which must differ from each other and from ours.

use std::collections::{HashMap, HashSet};

use cohesim_protocols::Protocol;
use cohesim_protocols::ir::{Field, Type};

/// Murphi's keywords, which ignore case.
const KEYWORDS: &str = "alias array assert assume begin boolean by case choose clear const cover do \
    else elsif end endalias endchoose endexists endfor endforall endfunction endif endprocedure \
    endrecord endrule endruleset endstartstate endswitch endwhile enum error exists false for \
    forall function if in interleaved invariant ismember isundefined liveness multiset multisetadd \
    multisetcount multisetremove multisetremovepred of procedure process program put real record \
    return rule ruleset scalarset startstate switch then to traceuntil true type undefine undefined \
    union var while";

/// The identifiers that only generated text uses.
const GENERATED: &str = "state visited other controllers_t memory finish launch kind_t channel_t \
    fifo_of rank_of children_of local_lines MSHRS NOTHING total ways_of takes_spontaneous spontaneous_kind is_of_core";

pub struct Names {
    taken: HashSet<String>,
    /// The identifiers so far, by role and wanted name.
    given: HashMap<(String, String), String>,
}

impl Names {
    /// `fixed` is the text that every model shares, whose identifiers are reserved.
    pub fn new(fixed: &[&str]) -> Self {
        let lines = fixed.iter().flat_map(|text| text.lines());
        let code = lines.filter(|line| !line.trim_start().starts_with("--"));
        let words = code
            .flat_map(|line| line.split('"').step_by(2))
            .chain([GENERATED])
            .flat_map(|code| code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
        Self {
            taken: words.map(str::to_owned).collect(),
            given: HashMap::new(),
        }
    }

    /// The one identifier for `wanted` in this `role`: `wanted` itself, if that is free.
    pub fn get(&mut self, role: &str, wanted: &str) -> String {
        let entry = self.given.entry((role.to_owned(), wanted.to_owned()));
        let name = entry.or_insert_with(|| {
            let stem = match wanted.starts_with('_') {
                true => format!("u{wanted}"),
                false => wanted.to_owned(),
            };
            let mut name = stem.clone();
            for attempt in 2.. {
                let is_keyword = KEYWORDS
                    .split(' ')
                    .any(|word| word.eq_ignore_ascii_case(&name));
                if !is_keyword && self.taken.insert(name.clone()) {
                    break;
                }
                name = format!("{stem}_{attempt}");
            }
            name
        });
        name.clone()
    }

    /// Fields of one name and type share an identifier, and so a place in their record.
    pub fn field(&mut self, field: &Field) -> String {
        self.get(&field.ty.to_string(), &field.name)
    }

    /// Something that belongs to a machine, such as `cache_S` or `cache_on_load`.
    pub fn member(
        &mut self,
        protocol: &Protocol,
        machine: usize,
        role: &str,
        name: &str,
    ) -> String {
        let wanted = [protocol.machines[machine].name.as_str(), role, name];
        let wanted: Vec<&str> = wanted.into_iter().filter(|part| !part.is_empty()).collect();
        self.get(&format!("{role} of {machine}"), &wanted.join("_"))
    }
}

pub fn type_name(ty: Type) -> String {
    match ty {
        Type::Bool => "boolean".to_owned(),
        Type::Range(range) => range.to_string(),
        Type::Count | Type::Time | Type::Data | Type::Mask | Type::Op | Type::Node | Type::Set => {
            format!("{}_t", ty.name())
        }
    }
}

/// The first value of a type.
pub fn zero(ty: Type) -> String {
    match ty {
        Type::Bool => "false".to_owned(),
        Type::Node => "NONE".to_owned(),
        Type::Data => "NOTHING".to_owned(),
        Type::Count | Type::Range(_) | Type::Time | Type::Mask | Type::Op | Type::Set => {
            (ty.first_value() as i64).to_string()
        }
    }
}

/// A user's text, fit for a comment or a string, in Murphi and in the C that Rumur makes of it.
pub fn inert(text: &str) -> String {
    let plain = text.chars().map(|c| match c {
        '"' | '“' | '”' => '\'',
        '\\' => '/',
        _ if c.is_control() => ' ',
        _ => c,
    });
    // Two question marks could begin a trigraph.
    plain.collect::<String>().replace("??", "? ? ")
}
