use headwater_model::Problem;
use serde_json::json;

use crate::harness::Input;

const NINE: &str = "2026-03-02T09:00:00Z";
const WHEN: &str = "02/Mar/2026:10:00:00 +0100";

#[test]
fn the_combined_format_reads_as_it_does_undeclared() {
    let text = format!(
        "::1 - a b [{WHEN}] \"GET /a?b=1 HTTP/1.1\" 200 5 \"-\" \"x \\\"y\\\" \\x22\" more\n\
         c - - [{WHEN}] \"\\x16\\x03\" 400 - \"/r\" \"-\"\n"
    );
    let nginx = r#"$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent""#;
    let apache = r#"%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\""#;
    let names = "ts client user request method path query protocol status bytes referrer user_agent";
    let expected = Input::of(&text).select(names).clean();
    for format in [nginx, apache] {
        assert_eq!(Input::of(&text).with("log_format", format).select_every_way(names).clean(), expected, "{format}");
    }
}

#[test]
fn other_variables_keep_their_nginx_names() {
    let input = Input::of(format!("{WHEN} https://shop/a?b=1 502 10.0.0.1:80, 10.0.0.2:80 : unix:/s rt=0.25\n"))
        .with("log_format", "$time_local $scheme://$host$uri$is_args$args $status $upstream_addr rt=${request_time}");
    let columns = "ts TIMESTAMP, scheme TEXT, host TEXT, path TEXT, query TEXT, request_uri TEXT, status BIGINT, \
                   upstream_addr TEXT, request_time DOUBLE";
    assert_eq!(input.columns(), columns);
    let upstreams = "10.0.0.1:80, 10.0.0.2:80 : unix:/s";
    assert_eq!(
        input.select("*").clean(),
        json!([[NINE, "https", "shop", "/a", "b=1", "/a?b=1", 502, upstreams, 0.25]])
    );
}

#[test]
fn apaches_directives_get_nginxs_names() {
    let input = Input::of("shop:443 2026-03-02 09:00:00.250 GET /a?b 100% 9 1500 abc\n")
        .with("log_format", "%v:%p %{%Y-%m-%d %T}t.%{msec_frac}t %m %U%q 100%% %O %D %{X-Id}i");
    let names = "server_name server_port ts method path query bytes request_time_us http_x_id";
    let row = json!([["shop", 443, "2026-03-02T09:00:00.25Z", "GET", "/a", "b", 9, 1500, "abc"]]);
    assert_eq!(input.select(names).clean(), row);
}

#[test]
fn a_line_in_another_format_is_malformed() {
    let answer = Input::of("a 200 x\nb OK y\nc\n").with("log_format", "$host $status $pipe").select("host");
    assert_eq!((&answer.rows, answer.sighting(&Problem::Malformed)), (&json!([["a"]]), (2, 2)));
}
