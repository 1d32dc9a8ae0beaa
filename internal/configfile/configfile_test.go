package configfile

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func read(t *testing.T, name, text string) (*File, error) {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestEveryFormGivesTheSameConfig(t *testing.T) {
	want := map[string]string{"name": "é😀", "topics": "a,b", "tasks.max": "007", "x.on": "true", "x.format": "${topic}"}
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, text := range map[string]string{
		"plain.properties": "name=é😀\ntopics=a,b\ntasks.max=007\nx.on=true\nx.format=${topic}\n",
		"loose.properties": "# comment \\\n\n  name : \\u00e9\\uD83D\\uDE00\n! more\ntopics = a,\\ \n    b\ntasks.max 007\nx.on=true\nx.format=${topic}",
		"flat.json":        `{"name":"\u00e9\ud83d\ude00","topics":"a,b","tasks.max":"007","x.on":true,"x.format":"${topic}","unset":null}`,
		"rest.JSON":        "{\n\t\"name\": \"é😀\",\n\t\"config\": {\"topics\": [\"a\", \"b\"], \"tasks.max\": \"007\", \"x.on\": \"true\", \"x.format\": \"${topic}\"}\n}\n",
		"flat.yaml":        "---\nname: é😀\ntopics: a,b\ntasks.max: 007\nx.on: true\nx.format: ${topic}\n---\n",
		"nested.yml":       "name: é😀\nconfig:\n  topics: [a, b]\n  tasks: {max: 007}\n  x:\n    <<: {on: true}\n    format: '${topic}'\n",
	} {
		wide, _ := utf16.String(text)
		for form, text := range map[string]string{"clean": text, "bom": "\uFEFF" + text, "crlf": strings.ReplaceAll(text, "\n", "\r\n"), "utf-16": wide} {
			if f, err := read(t, name, text); err != nil || !maps.Equal(f.Config, want) || len(f.Problems) > 0 {
				t.Errorf("%s, %s: got %+v, %v", name, form, f, err)
			}
		}
	}
}

func TestProblemsNameTheLine(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a.properties", "a=1\npassword=hunter2\\uZZ", "line 2"},
		{"a.properties", "# caf\xe9\na=caf\xe9", "line 2 is not UTF-8"},
		{"a.properties", "delimiter=\\ \ntransforms=mask", "line 1 ends in a backslash and a space"},
		{"a.properties", `{"name":"x"}`, "ends in .json"},
		{"a.json", "{\n\"a\": 1,\n}", "line 3 is not JSON"},
		{"a.json", "", "line 1 is not JSON"},
		{"a.json", "[]", "holds no settings"},
		{"a.json", "{\"name\":\"a\",\n\"config\":{\"name\":\"b\"}}", "line 1: name"},
		{"a.yaml", "a: 1\n b: [", "line 2"},
		{"a.yaml", "a: 1\n---\nb: 2", "second document"},
		{"a.yaml", "a: 1\nb: [{c: 1}]", "line 2: b"},
		{"a.yaml", "a: &a {b: *a}", "more than"},
	} {
		if _, err := read(t, c.name, c.text); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}

	for name, text := range map[string]string{"a.properties": "a=1\n\na=2", "a.json": "{\"a\":1,\n\n\"a\":2}", "a.yaml": "a: 1\n\na: 2"} {
		f, err := read(t, name, text)
		if err != nil || f.Config["a"] != "2" || !strings.HasSuffix(f.Where("a"), name+":3") || len(f.Problems) != 1 || !strings.Contains(f.Problems[0].Message, "line 1") {
			t.Errorf("a repeated setting in %s: %+v, %v", name, f, err)
		}
	}
}

func TestBrokenYAMLNamesWhatWasPasted(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n\tb: 1":              "line 2 is indented with a tab",
		"```yaml\na: 1\n```":      "Markdown fence on line 1",
		"a:\u00a01\nb:\n  c: 1\n": "line 1 has a no-break space",
	} {
		if _, err := read(t, "a.yaml", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a=b\\\n c")
	f.Add(`{"name":"a","config":{"b":[1]}}`)
	f.Add("a: &x {b: 1}\nc: *x")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"a.properties", "a.json", "a.yaml"} {
			file := New(Place{Path: name})
			if file.parse([]byte(text)) == nil && len(file.Config) != len(file.places) {
				t.Errorf("%s: a setting has no line", name)
			}
		}
	})
}
