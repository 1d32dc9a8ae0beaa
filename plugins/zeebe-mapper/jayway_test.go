package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
	"github.com/ferrule-connect/ferrule/plugins/internal/jsonpath"
)

const (
	agreementsFile  = "../../testdata/jayway/paths.jsonl"
	differencesFile = "../../testdata/jayway/differences.jsonl"
)

// A pair is one line of those files; testdata/jayway/README.md describes it.
type pair struct {
	Path     string          `json:"path"`
	Document json.RawMessage `json:"document"`
	Why      string          `json:"why,omitempty"`
	Ferrule  *answer         `json:"ferrule,omitempty"`
	Jayway   answer          `json:"jayway"`
}

type answer struct {
	Outcome    string          `json:"outcome"`
	Value      json.RawMessage `json:"value,omitempty"`
	Text       *string         `json:"text,omitempty"`
	TimeToLive *int64          `json:"timeToLive,omitempty"`

	TimeToLiveCrashes bool `json:"timeToLiveCrashes,omitempty"`
}

// same compares values as data, though with their entries in order, and 1 apart from 1.0.
func (a answer) same(t *testing.T, b answer) bool {
	t.Helper()
	values := bytes.Equal(parse(t, string(a.Value)), parse(t, string(b.Value)))
	a.Value, b.Value = nil, nil
	return values && reflect.DeepEqual(a, b)
}

func (a answer) String() string {
	text, _ := json.Marshal(a)
	return string(text)
}

func readPairs(t *testing.T, file string) []pair {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil || len(data) == 0 {
		t.Fatalf("no recorded answers: %v", err)
	}
	var pairs []pair
	for line := range bytes.Lines(data) {
		var p pair
		if err := json.Unmarshal(line, &p); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		pairs = append(pairs, p)
	}
	return pairs
}

// mapWith maps the document with the pair's path in one setting, and the others out of the way.
func (p pair) mapWith(t *testing.T, setting string) (abi.Value, error) {
	t.Helper()
	settings := map[string]string{nameSetting: "$", keySetting: "$", variablesSetting: "", timeToLiveSetting: "", lenientSetting: "true"}
	settings[setting] = p.Path
	return mapValue(t, settings, parse(t, string(p.Document)))
}

// answer takes the value from the path itself, and its conversions from the stage.
func (p pair) answer(t *testing.T) answer {
	t.Helper()
	path, err := jsonpath.Compile(p.Path)
	if err != nil {
		return answer{Outcome: "invalid"}
	}
	a := answer{Outcome: "missing"}
	if v, err := path.Read(parse(t, string(p.Document))); err == nil {
		a = answer{Outcome: "value", Value: jsonvalue.Append(nil, v)}
	} else if !errors.Is(err, jsonpath.ErrNotFound) {
		t.Fatal(err)
	}

	named, nameErr := p.mapWith(t, nameSetting)
	keyed, keyErr := p.mapWith(t, keySetting)
	if !bytes.Equal(named.Field("name"), keyed.Field("correlationKey")) {
		t.Errorf("%s: the name and the key differ (%v, %v)", p.Path, nameErr, keyErr)
	} else if keyErr == nil {
		a.Text = new(keyed.Field("correlationKey").Text())
	}
	if timed, err := p.mapWith(t, timeToLiveSetting); err != nil {
		t.Errorf("%s: %v", p.Path, err)
	} else if ttl := timed.Field("timeToLive"); !ttl.IsNull() {
		a.TimeToLive = new(ttl.Int())
	}
	return a
}

func (p pair) check(t *testing.T, want answer) {
	t.Helper()
	want.TimeToLiveCrashes = false // Such a record has no time to live here.
	if got := p.answer(t); !got.same(t, want) {
		t.Errorf("%s on %.60s:\n got %v\nwant %v", p.Path, p.Document, got, want)
		return
	}
	if want.Outcome == "invalid" {
		return
	}
	variables := parse(t, string(want.Value))
	if want.Outcome == "missing" {
		variables = parse(t, string(p.Document))
	}
	if !variables.IsNull() && !variables.Kind().IsObject() {
		variables = nil // Zeebe refuses it, so the record must fail.
	}
	message, err := p.mapWith(t, variablesSetting)
	if got := message.Field("variables"); !bytes.Equal(got, variables) {
		t.Errorf("%s: the variables are %s (%v), want %s", p.Path, jsonvalue.Append(nil, got), err, jsonvalue.Append(nil, variables))
	}
}

func TestAgreesWithJayway(t *testing.T) {
	for _, p := range readPairs(t, agreementsFile) {
		p.check(t, p.Jayway)
	}
}

func TestDiffersFromJaywayOnPurpose(t *testing.T) {
	for _, p := range readPairs(t, differencesFile) {
		if p.Ferrule == nil || p.Ferrule.same(t, p.Jayway) {
			t.Errorf("%s is listed as a difference, but names none: %v", p.Path, p.answer(t))
			continue
		}
		p.check(t, *p.Ferrule)
	}
}
