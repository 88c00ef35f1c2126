//! A declaration, written as SQL.

use headwater_model::{Origin, Promise, PromiseKind, StreamDeclaration};

pub(crate) fn statement(declaration: &StreamDeclaration) -> String {
    let StreamDeclaration { name, columns, traits, .. } = declaration;
    let kind = if traits.is_table { "TABLE" } else { "STREAM" };
    let columns = columns.iter().map(|column| format!("{} {}", identifier(&column.name), column.kind));
    let list: Vec<_> = columns.chain(traits.promises.iter().map(promise)).collect();
    let list = if list.is_empty() { String::new() } else { format!(" ({})", list.join(", ")) };
    let options: Vec<_> =
        options(declaration).map(|(option, value)| format!("{option} = '{}'", value.replace('\'', "''"))).collect();
    format!("CREATE {kind} {}{list} WITH ({});", identifier(name), options.join(", "))
}

/// The path and the format come first, and what the rows mean last.
fn options(
    StreamDeclaration { origin, options, traits, .. }: &StreamDeclaration,
) -> impl Iterator<Item = (&str, &str)> {
    let path = if let Origin::Path(path) = origin { path } else { "-" };
    let others = options.iter().filter(|(option, _)| *option != "format");
    let reading = options.get_key_value("format").into_iter().chain(others);
    let meaning = [
        traits.change.as_deref().map(|column| ("change", column)),
        traits.punctuations.then_some(("punctuations", "true")),
        traits.private.then_some(("private", "true")),
    ];
    let reading = reading.map(|(option, value)| (option.as_str(), value.as_str()));
    [("path", path)].into_iter().chain(reading).chain(meaning.into_iter().flatten())
}

fn promise(Promise { columns, kind }: &Promise) -> String {
    let names = |names: &[String]| names.iter().map(|name| identifier(name)).collect::<Vec<_>>().join(", ");
    let own = names(columns);
    match kind {
        PromiseKind::Unique => format!("UNIQUE ({own})"),
        PromiseKind::Ordered { slack } => format!("ORDERED ({own}) WITHIN {slack}"),
        PromiseKind::Clustered { slack } => format!("CLUSTERED ({own}) WITHIN {slack}"),
        PromiseKind::References { stream, columns, slack } => {
            let theirs = if columns.is_empty() { String::new() } else { format!(" ({})", names(columns)) };
            format!("FOREIGN KEY ({own}) REFERENCES {}{theirs} WITHIN {slack}", identifier(stream))
        }
        PromiseKind::Punctuate { when } => format!("PUNCTUATE ({own}) WHEN {when}"),
    }
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

fn identifier(name: &str) -> String {
    if is_plain(name) { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}
