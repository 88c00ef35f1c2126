//! Numbers as a spreadsheet shows them: `(3)`, `3-`, `$1.50`, `１２`.

pub(crate) const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

/// That a file writes numbers so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Accounting {
    /// The one sign that is dropped. Amounts in two currencies stay text.
    pub currency: Option<char>,
}

impl Accounting {
    /// For a column that has these values.
    pub(crate) fn of<'a>(values: impl Iterator<Item = &'a str>) -> Self {
        Self { currency: values.flat_map(str::chars).find(|character| CURRENCIES.contains(character)) }
    }

    /// The number with ASCII digits, no currency, and its minus in front.
    pub(crate) fn plain(self, text: &[u8]) -> Option<String> {
        let narrow = |character| match character {
            '！'..='～' => char::from((character as u32 - '！' as u32) as u8 + b'!'),
            _ => character,
        };
        let text: String = str::from_utf8(text).ok()?.chars().map(narrow).collect();
        let (sign, amount) = signed(&text);
        let bare = self.currency.and_then(|it| amount.strip_prefix(it).or(amount.strip_suffix(it)));
        let (inner_sign, digits) = signed(bare.unwrap_or(amount).trim());
        Some([sign, inner_sign, digits].concat())
    }
}

fn signed(text: &str) -> (&str, &str) {
    let negative = text.strip_prefix('(').and_then(|inside| inside.strip_suffix(')'));
    negative.or(text.strip_suffix('-')).or(text.strip_prefix('-')).map_or(("", text), |amount| ("-", amount))
}
