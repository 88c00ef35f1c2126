//! The text of a `log_format`, in nginx's language or in Apache's, as literals and nginx's variables.

/// A variable, and the text that follows it up to the next.
#[derive(Clone, Debug)]
pub(super) struct Variable {
    pub name: String,
    /// How many spaces its value has, if it is a time.
    pub spaces: usize,
    pub then: String,
}

/// The text before the first variable, and the variables.
#[derive(Clone, Debug, Default)]
pub(super) struct Directives {
    pub opening: String,
    pub variables: Vec<Variable>,
}

impl Directives {
    /// The error says what a format must be.
    pub(super) fn parse(format: &str) -> Result<Self, String> {
        let names_variable = |rest: &str| rest.starts_with(|next: char| next.is_ascii_alphabetic() || next == '{');
        let is_nginx = format.split('$').skip(1).any(names_variable);
        let (mut directives, mut rest) = (Self::default(), format);
        while let Some(first) = rest.chars().next() {
            rest = &rest[first.len_utf8()..];
            match (first, rest.as_bytes().first()) {
                ('$', _) if names_variable(rest) => rest = directives.nginx(rest)?,
                ('%', Some(b'%')) if !is_nginx => directives.escape('%', &mut rest),
                ('%', _) if !is_nginx => rest = directives.apache(rest)?,
                ('\\', Some(b't')) => directives.escape('\t', &mut rest),
                ('\\', Some(&byte @ (b'"' | b'\\'))) => directives.escape(byte.into(), &mut rest),
                _ => directives.literal(first),
            }
        }
        match directives.variables.is_empty() {
            true => Err("an nginx or Apache format, such as $remote_addr [$time_local] $status or %h %t %>s".into()),
            false => Ok(directives),
        }
    }

    fn literal(&mut self, character: char) {
        self.variables.last_mut().map_or(&mut self.opening, |last| &mut last.then).push(character);
    }

    fn escape(&mut self, meaning: char, rest: &mut &str) {
        self.literal(meaning);
        *rest = &rest[1..];
    }

    fn variable(&mut self, name: &str, spaces: usize) -> Result<(), String> {
        if let Some(last) = self.variables.last_mut().filter(|last| last.then.is_empty()) {
            match (last.name.as_str(), name) {
                ("uri" | "request_uri", "is_args" | "args" | "query_string") => {
                    last.name = "request_uri".into();
                    return Ok(());
                }
                // A path's first slash divides them.
                (_, "uri" | "request_uri") => {}
                (last, _) => return Err(format!("a format with something between {last} and {name}")),
            }
        }
        self.variables.push(Variable { name: name.into(), spaces, then: String::new() });
        Ok(())
    }

    /// Takes the variable that follows a `$`.
    fn nginx<'a>(&mut self, text: &'a str) -> Result<&'a str, String> {
        let (name, rest) = match text.strip_prefix('{') {
            Some(inside) => inside.split_once('}').ok_or("a format whose braces close")?,
            None => text.split_at(text.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(text.len())),
        };
        self.variable(&name.to_ascii_lowercase(), usize::from(name == "time_local"))?;
        Ok(rest)
    }

    /// Takes the directive that follows a `%`.
    fn apache<'a>(&mut self, text: &'a str) -> Result<&'a str, String> {
        let is_modifier = |character: char| character.is_ascii_digit() || "<>!,".contains(character);
        let text = text.trim_start_matches(is_modifier);
        let (argument, text) = match text.strip_prefix('{') {
            Some(inside) => inside.split_once('}').ok_or("a format whose braces close")?,
            None => ("", text),
        };
        let mut rest = text.trim_start_matches(is_modifier).chars();
        let letter = rest.next().ok_or("a format that does not end with %")?;
        let suffix = argument.to_ascii_lowercase().replace('-', "_");
        match (letter, argument.trim_start_matches("begin:").trim_start_matches("end:")) {
            ('t', "") => {
                self.literal('[');
                self.variable("time_local", 1)?;
                self.literal(']');
            }
            // A fraction that follows the time is part of it.
            ('t', "msec_frac" | "usec_frac")
                if let Some(last) = self.variables.last_mut()
                    && last.name == "time_local"
                    && last.then == "." =>
            {
                last.then.clear();
            }
            ('t', part @ ("msec_frac" | "usec_frac")) => self.variable(part, 0)?,
            ('t', format) => {
                let expanded = format.replace("%c", "a b d T Y").replace("%r", "T p");
                self.variable("time_local", expanded.split_whitespace().count().saturating_sub(1))?;
            }
            ('i', _) => self.variable(&format!("http_{suffix}"), 0)?,
            ('o', _) => self.variable(&format!("sent_http_{suffix}"), 0)?,
            ('C', _) => self.variable(&format!("cookie_{suffix}"), 0)?,
            ('e' | 'n' | 'x', name) if !name.is_empty() => self.variable(&suffix, 0)?,
            ('T', "ms" | "us") => self.variable(&format!("request_time_{suffix}"), 0)?,
            ('p', "remote") => self.variable("remote_port", 0)?,
            _ => {
                let name = nginx_name(letter).ok_or_else(|| format!("Apache's directives, and %{letter} is none"))?;
                self.variable(name, 0)?;
            }
        }
        Ok(rest.as_str())
    }
}

fn nginx_name(directive: char) -> Option<&'static str> {
    Some(match directive {
        'a' | 'h' => "remote_addr",
        'A' => "server_addr",
        'b' | 'B' => "body_bytes_sent",
        'D' => "request_time_us",
        'f' => "request_filename",
        'H' => "server_protocol",
        'I' => "request_length",
        'k' => "connection_requests",
        'l' => "ident",
        'L' => "request_id",
        'm' => "request_method",
        'O' => "bytes_sent",
        'p' => "server_port",
        'P' => "pid",
        'q' => "query_string",
        'r' => "request",
        'R' => "handler",
        's' => "status",
        'S' => "bytes_transferred",
        'T' => "request_time",
        'u' => "remote_user",
        'U' => "uri",
        'v' => "server_name",
        'V' => "host",
        'X' => "connection_status",
        _ => return None,
    })
}
