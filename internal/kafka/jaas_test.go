package kafka

import (
	"maps"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// jaasCases are also put to Kafka's own parser, by TestRealClientsAgree.
var jaasCases = map[string]props{
	`a.b.Module required;`:                                          {},
	`M REQUIRED username = "a b" password='c"d' ;`:                  {"username": "a b", "password": `c"d`},
	`M optional username=$Conn_1-x.y password="";`:                  {"username": "$Conn_1-x.y", "password": ""},
	`M required password="a\"b\\c\td\101\q;//é" oauth.client.id=x;`: {"password": "a\"b\\c\tdAq;//é", "oauth.client.id": "x"},
	"/* one\ntwo */ M required // three\n a=\"1\"b=\"2\"; // four":  {"a": "1", "b": "2"},
}

func TestJAAS(t *testing.T) {
	for text, want := range jaasCases {
		if got, err := parseJAAS(text); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestJAASErrorsGiveOnlyAPosition(t *testing.T) {
	for _, text := range []string{
		`"hunter2"`, `hunter2`, `M hunter2="x";`, `M required password="hunter2"`, `M required password="a"hunter2";`,
		`M required password=a hunter2;`, `M required password=;`, `M required; hunter2 required;`,
	} {
		_, err := parseJAAS(text)
		if err == nil || !regexp.MustCompile(`^at character \d+: expected \D+$`).MatchString(err.Error()) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestJAASCarriesAnyPassword(t *testing.T) {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.String().Draw(t, "password")
		if got, err := parseJAAS(`M required password="` + quote(password) + `";`); err != nil || got["password"] != password {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
