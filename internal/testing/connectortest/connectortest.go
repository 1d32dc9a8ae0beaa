// Package connectortest stands in for the host in the native tests of a sink or a source that is a plugin.
package connectortest

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/httpapi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// Settings returns what the host would give a plugin for a config whose lines are name=value. The config needs no URL.
// Unlike the host's default, its header converter guesses no types, unless a line names SimpleHeaderConverter.
func Settings(t testing.TB, declared []abi.Setting, lines ...string) abi.Settings {
	t.Helper()
	given := map[string]string{httpapi.URLSetting: "http://127.0.0.1:1"}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, "=")
		given[name] = value
	}
	known := settings.Names("", slices.Concat(declared, httpapi.Settings, []abi.Setting{{Name: "errors.tolerance"}, {Name: "header.converter"}}))
	for name := range maps.Keys(given) {
		if !slices.Contains(known, name) {
			t.Fatalf("there is no setting %s", name)
		}
	}
	own, problems := settings.Parse(declared, given)
	ofHost, hostProblems := settings.Parse(httpapi.Settings, given)
	api, apiProblems := httpapi.Parse(ofHost, nil)
	if all := slices.Concat(problems, hostProblems, apiProblems); len(all) > 0 {
		t.Fatal(all)
	}

	var variables []abi.Value
	for _, v := range api.Variables {
		variables = append(variables, v.Encode())
	}
	surroundings := abi.Surroundings{ToleratesErrors: given["errors.tolerance"] == "all", GuessesHeaderTypes: given["header.converter"] == "SimpleHeaderConverter"}
	b := abi.Builder(own)
	b.Field(abi.VariablesSetting, abi.Array(variables...))
	b.Field(abi.SurroundingsSetting, surroundings.Encode())
	b.Close(0)
	return abi.Settings(b)
}

// Encode returns the request that a sink makes of a record.
func Encode(sink guest.Sink, r abi.Record, origin abi.Origin) (abi.Request, error) {
	var b abi.Builder
	origin.AppendTo(&b)
	r.Headers = append(slices.Clone(r.Headers), abi.Header{Name: abi.OriginHeader, Data: abi.Data{Value: abi.Value(b)}})
	if err := sink.Stage().Apply(&r); err != nil {
		return abi.Request{}, err
	}
	return abi.DecodeRequest(slices.Clone(r.Value.Value)), nil
}

// Body returns a request's body as the host would send it.
func Body(t testing.TB, request abi.Request) string {
	t.Helper()
	sent, err := new(httpapi.Config).NewRequest(&abi.Request{Body: request.Body}, "POST")
	if err != nil {
		t.Fatal(err)
	}
	return string(sent.Body)
}

// JSON returns the value of a document, which is null if the text is not JSON.
func JSON(text string) abi.Value {
	var b abi.Builder
	reader := jsonvalue.Reader{MaxDepth: 100}
	if reader.Read(&b, []byte(text)) != nil {
		return abi.Null()
	}
	return abi.Value(b)
}

// Struct returns a struct that has a value for each of its schema's fields.
func Struct(schema *abi.Schema, values ...abi.Value) abi.Data {
	var b abi.Builder
	start := b.Open(abi.KindStruct)
	for i, field := range schema.Fields {
		b.Field(field.Name, values[i])
	}
	b.Close(start)
	return abi.Data{Value: abi.Value(b), Schema: schema}
}

// Expect fails the test unless got is want. If want starts with "!", there must be an error that has the rest of it.
func Expect(t testing.TB, name, got string, err error, want string) {
	t.Helper()
	problem, wantsError := strings.CutPrefix(want, "!")
	switch {
	case wantsError && (err == nil || !strings.Contains(err.Error(), problem)):
		t.Errorf("%s:\n got %s, %v\nwant an error with %s", name, got, err, problem)
	case !wantsError && (err != nil || got != want):
		t.Errorf("%s:\n got %s, %v\nwant %s", name, got, err, want)
	}
}
