//! What the planner makes of declarations: private streams, jobs' results, and conditions on hosts.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array, Int64Array, ListArray, RecordBatch};
use arrow::datatypes::Int64Type;
use headwater_model::{Column, ColumnType, Shape, TimeRange, Timestamp, hidden};
use headwater_plan::{
    Catalog, Declared, Definition, Draft, HostJoins, Planned, RelationName, Settings, Statement, parse_script,
};

const AGENT: &str = "CREATE STREAM web WITH (path = 'web'); CREATE STREAM pay WITH (path = 'pay', private = true);
    CREATE VIEW sales AS SELECT cents FROM pay; CREATE VIEW everything AS SELECT * FROM pay;
    CREATE VIEW allowed AS SELECT 1; CREATE VIEW some AS SELECT cents FROM pay WHERE cents IN (SELECT * FROM allowed);
    CREATE VIEW cards AS SELECT count(DISTINCT card) FROM pay; CREATE VIEW broken AS SELECT c FROM (SELECT * EXCLUDE (cents) FROM pay)";

fn name(name: &str) -> RelationName {
    RelationName::Declared(name.into())
}

fn catalog(script: &str) -> Catalog {
    let mut catalog = Catalog::default();
    for statement in parse_script(script).unwrap() {
        let Statement::Declare { name, declared, .. } = statement else { panic!("{statement:?}") };
        catalog.declare(&name, declared, false).unwrap();
    }
    catalog
}

/// A draft that has been told the agent's views and columns, and that no stream is private.
fn draft(query: &str) -> Draft {
    let Some(Statement::Query(query)) = parse_script(query).unwrap().pop() else { panic!("{query}") };
    let (now, times) = (Timestamp(0), TimeRange::default());
    let settings = Settings {
        now,
        times,
        can_reread: true,
        follows: false,
        emits_changes: false,
        spans_hosts: true,
        host_joins: HostJoins::Any,
    };
    let mut draft = Draft::new(query, settings);
    let mut columns = vec![Column::found("card", ColumnType::Text), Column::found("cents", ColumnType::Integer)];
    let of_each =
        [(hidden::TIME, ColumnType::Timestamp), (hidden::HOST, ColumnType::Text), (hidden::RAW, ColumnType::Text)];
    columns.extend(of_each.map(|(name, kind)| Column { hidden: true, ..Column::fixed(name, kind) }));
    let shape = Shape { columns, time: Some(hidden::TIME.into()), open: true, ..Shape::default() };
    for (own, declared) in catalog(AGENT).iter() {
        let view = if let Declared::View(text) = declared { Some(Definition::AgentView(text.clone())) } else { None };
        draft.define(name(own), view.unwrap_or_else(|| Definition::Stream(shape.clone())));
    }
    draft
}

fn on_the_owner(query: &str, told: Option<(&str, Definition)>) -> Result<Planned, String> {
    let mut draft = draft(query);
    told.into_iter().for_each(|(own, definition)| draft.define(name(own), definition));
    draft.enforce(&catalog(AGENT));
    draft.plan().map_err(|error| error.to_string())
}

#[test]
fn a_private_stream_shows_only_what_its_own_views_select() {
    let cards = || "SELECT card FROM pay".to_owned();
    for (query, told, reason) in [
        ("SELECT * FROM pay", None, "pay is private"),
        ("WITH sales AS (SELECT * FROM pay) SELECT * FROM sales", None, "pay is private"),
        ("SELECT cents FROM sales WHERE EXISTS (SELECT 1 FROM pay)", None, "pay is private"),
        ("SELECT * FROM mine", Some(("mine", Definition::View(cards()))), "pay is private"),
        ("SELECT * FROM mine", Some(("mine", Definition::AgentView(cards()))), "pay is private"),
        ("SELECT card FROM sales", Some(("sales", Definition::AgentView(cards()))), "no column card"),
        ("SELECT * FROM some", Some(("allowed", Definition::View("SELECT 2".into()))), "redefines"),
        ("SELECT _raw FROM everything", None, "no column _raw"),
        ("SELECT unsampled FROM everything", None, "no column unsampled"),
    ] {
        let error = on_the_owner(query, told).err().unwrap_or_else(|| panic!("{query} was planned"));
        assert!(error.contains(reason), "{query}: {error}");
    }
    for query in ["SELECT cart FROM sales", "SELECT * FROM broken"] {
        let error = on_the_owner(query, None).err().unwrap();
        assert!(error.contains("no column") && !error.contains("card"), "{query}: {error}");
    }
}

#[test]
fn a_slip_in_a_declaration_is_named_and_a_password_is_not() {
    for (script, reason) in [
        ("CREATE JOB IF NOT EXISTS j AS SELECT 1", "CREATE OR REPLACE JOB"),
        ("CREATE VIEW v AS SELECT 1 FROM TUMBLE(web, DESCRIPTOR(ts) + 1, '1m')", "wrong arguments to TUMBLE"),
        (
            "CREATE STREAM s WITH (url = 'http://feed.example',\nproxy = 'http://me:secret@proxy.example' x)",
            "expected )",
        ),
    ] {
        let error = parse_script(script).unwrap_err().to_string();
        assert!(error.contains(reason) && !error.contains("secret"), "{error}");
    }
}

#[test]
fn a_view_is_exposed_if_any_of_it_could_run_on_the_master() {
    for (query, exposed) in [
        ("SELECT _host, sum(cents) FROM TUMBLE(sales, '1m') GROUP BY ALL", None),
        ("SELECT * FROM cards", Some("cards")),
        ("RSTREAM(SELECT * FROM sales)", Some("sales")),
        ("RSTREAM(SELECT * FROM web)", None),
    ] {
        assert_eq!(on_the_owner(query, None).unwrap().exposed_view, exposed.map(name), "{query}");
    }
}

#[test]
fn a_host_is_left_out_only_if_its_rows_cannot_matter() {
    let labels = BTreeMap::from([("zone".to_owned(), "east".to_owned())]);
    for (query, is_admitted) in [
        ("SELECT card FROM web WHERE _host = 'b' AND cents > 0", false),
        ("SELECT card FROM web WHERE _host = 'b' OR cents > 0", true),
        ("SELECT card FROM (SELECT card FROM web) WHERE label('zone') = 'east' AND _host LIKE 'a%'", true),
        ("SELECT card FROM web WHERE label('rack') = '1'", false),
        ("SELECT card FROM web WHERE label('rack') IS NULL", true),
        ("SELECT _host FROM web GROUP BY _host HAVING _host = 'b'", false),
        ("SELECT card FROM web [ROWS 5] WHERE _host = 'b'", true),
        ("SELECT card FROM web [PARTITION BY _host ROWS 5] WHERE _host = 'b'", false),
        ("SELECT card FROM (SELECT card FROM web ORDER BY cents LIMIT 5) WHERE _host = 'b'", true),
        ("SELECT x.card FROM web x JOIN web y USING (card) WHERE x._host = 'b'", true),
        ("SELECT x.card FROM sales x0, web x WHERE x._host = 'b'", false),
        ("SELECT x.cents FROM sales x LEFT JOIN web y USING (cents) WHERE y._host IS NULL", true),
    ] {
        assert_eq!(draft(query).plan().unwrap().hosts.admits(&name("web"), "a", &labels), is_admitted, "{query}");
    }
}

#[test]
fn a_name_that_one_stream_lacks_is_not_taken_for_anothers() {
    let mut draft = draft("SELECT web.cents FROM web JOIN other ON other.card = web.card");
    let columns = vec![Column::found("cart", ColumnType::Text)];
    draft.define(name("other"), Definition::Stream(Shape { columns, open: true, ..Shape::default() }));
    let unseen = draft.plan().unwrap().unseen;
    assert_eq!(
        unseen.iter().map(|it| (&*it.name, it.nearest.as_deref())).collect::<Vec<_>>(),
        [("card", Some("cart"))]
    );
}

#[test]
fn a_result_of_any_types_can_be_queried() {
    let list = ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(1), None]), None]);
    let price = Decimal128Array::from(vec![Some(125), None]).with_precision_and_scale(10, 2).unwrap();
    let columns: [ArrayRef; 3] = [Arc::new(list), Arc::new(price), Arc::new(Int64Array::from(vec![7, 8]))];
    let result = RecordBatch::try_from_iter(["list", "price", "n"].into_iter().zip(columns)).unwrap();
    let mut draft = draft("SELECT * FROM latest");
    draft.define(name("latest"), Definition::rows(&result).unwrap());
    let headwater_engine::Input::Constant(rows) = draft.plan().unwrap().plan.input else { panic!("it reads a stream") };
    assert_eq!(rows.columns(), result.columns());
}
