//! The format of the recorded files: lists with brace expansion, as in a shell, and inclusion.
//!
//! An entry is `name: item; item`, and goes on over indented lines. `{a, b}.c` stands for `a.c` and
//! `b.c`. `a.@name` stands for every item of the entry `name`, after `a.`. An entry whose name is in
//! parentheses exists only to be included.

/// Each name with all its items written out, in the order of the file.
pub fn entries(file: &str) -> Vec<(String, Vec<String>)> {
    let unwrapped = file.replace("\r\n", "\n").replace("\n  ", " ");
    let written: Vec<_> = (unwrapped.lines())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| line.split_once(':').expect(line))
        .collect();
    (written.iter().filter(|(name, _)| !name.starts_with('(')))
        .flat_map(|(names, list)| {
            let names = expand_braces(names).into_iter();
            names.map(|name| (name, items(list, &written)))
        })
        .collect()
}

fn items(list: &str, written: &[(&str, &str)]) -> Vec<String> {
    let include = |item: String| match item.split_once('@') {
        Some((prefix, name)) => {
            let (_, list) = written.iter().find(|entry| entry.0 == name).expect(name);
            let included = items(list, written).into_iter();
            included.map(|item| format!("{prefix}{item}")).collect()
        }
        None => vec![item],
    };
    let listed = list.split(';').map(str::trim).filter(|it| !it.is_empty());
    listed.flat_map(expand_braces).flat_map(include).collect()
}

fn expand_braces(item: &str) -> Vec<String> {
    let Some((before, rest)) = item.split_once('{') else {
        return vec![item.to_owned()];
    };
    let (choices, after) = rest.split_once('}').expect(item);
    // A comma between parentheses separates the fields of one declaration.
    let mut in_fields = false;
    let choices = choices.split(|c| {
        in_fields = c == '(' || in_fields && c != ')';
        c == ',' && !in_fields
    });
    choices
        .flat_map(|choice| expand_braces(&format!("{before}{}{after}", choice.trim())))
        .collect()
}

/// Fails with every recorded item of `subject` that is gone.
#[track_caller]
pub fn assert_kept(subject: &str, recorded: &[String], is_kept: impl Fn(&str) -> bool) {
    let lost: Vec<_> = recorded.iter().filter(|item| !is_kept(item)).collect();
    assert!(lost.is_empty(), "`{subject}` has lost {lost:?}");
}

#[test]
fn braces_and_inclusions_are_written_out() {
    let file = "# Comment.\n(pair): {a, b(x, y)}.{c,\n  d}\n{one, two}: e; f.@(pair)\n";
    let items = ["e", "f.a.c", "f.a.d", "f.b(x, y).c", "f.b(x, y).d"].map(String::from);
    let expected = ["one", "two"].map(|name| (name.to_owned(), items.to_vec()));
    assert_eq!(entries(file), expected);
}
