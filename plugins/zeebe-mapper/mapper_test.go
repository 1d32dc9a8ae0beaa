package main

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

func parse(t testing.TB, text string) abi.Value {
	t.Helper()
	var b abi.Builder
	if err := (&jsonvalue.Reader{MaxDepth: 64}).Read(&b, []byte(text)); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return abi.Value(b)
}

// configure fills in the defaults, as the host does.
func configure(given map[string]string) (guest.Stage, error) {
	var entries []abi.Value
	for _, s := range provider.Settings {
		text, ok := given[s.Name]
		if !ok {
			text = s.Default
		}
		value := abi.String(text)
		if s.Type == abi.TypeBoolean {
			value = abi.Bool(text == "true")
		}
		if ok || text != "" {
			entries = append(entries, abi.String(s.Name), value)
		}
	}
	return provider.New(abi.Settings(abi.Map(entries...)))
}

func mapValue(t *testing.T, settings map[string]string, v abi.Value) (abi.Value, error) {
	t.Helper()
	stage, err := configure(settings)
	if err != nil {
		t.Fatal(err)
	}
	r := abi.Record{Value: abi.Data{Value: v}}
	if err := stage.Apply(&r); err != nil {
		return nil, err
	}
	return r.Value.Value, nil
}

func asStruct(object abi.Value) abi.Value {
	return append(abi.Value{byte(abi.KindStruct)}, object[1:]...)
}

func TestMessage(t *testing.T) {
	for _, c := range []struct {
		name      string
		settings  map[string]string
		doc, want string
	}{
		{
			"defaults", nil, `{"messageName":"paid","correlationKey":17,"timeToLive":"500","variables":{"a":1}}`,
			`{"name":"paid","correlationKey":"17","timeToLive":500,"variables":{"a":1}}`,
		},
		{
			"whole document", nil, `{"messageName":"paid","correlationKey":""}`,
			`{"name":"paid","correlationKey":"","timeToLive":null,"variables":{"messageName":"paid","correlationKey":""}}`,
		},
		{
			"nulls", nil, `{"messageName":"paid","correlationKey":"k","timeToLive":null,"variables":null}`,
			`{"name":"paid","correlationKey":"k","timeToLive":null,"variables":null}`,
		},
		{
			"no variables when they are missing", map[string]string{missingSetting: sendNone}, `{"messageName":"paid","correlationKey":"k"}`,
			`{"name":"paid","correlationKey":"k","timeToLive":null,"variables":null}`,
		},
		{
			"a fixed name and an own id", map[string]string{fixedNameSetting: "OrderPaid", idSetting: "$.eventId"},
			`{"messageName":"other","correlationKey":123456789012345678901234,"eventId":9,"variables":{}}`,
			`{"name":"OrderPaid","correlationKey":"123456789012345678901234","messageId":"9","timeToLive":null,"variables":{}}`,
		},
		{
			"paths switched off", map[string]string{variablesSetting: "", timeToLiveSetting: " "},
			`{"messageName":"paid","correlationKey":"k","timeToLive":5,"variables":7}`,
			`{"name":"paid","correlationKey":"k","timeToLive":null,"variables":null}`,
		},
	} {
		for _, doc := range []abi.Value{parse(t, c.doc), asStruct(parse(t, c.doc))} {
			got, err := mapValue(t, c.settings, doc)
			if !bytes.Equal(got, asStruct(parse(t, c.want))) {
				t.Errorf("%s, from a %v: got %s (%v), want %s", c.name, doc.Kind(), jsonvalue.Append(nil, got), err, c.want)
			}
		}
	}
}

func TestRecordErrors(t *testing.T) {
	for _, c := range []struct {
		settings map[string]string
		value    abi.Value
		want     string
	}{
		{nil, nil, "the record is a tombstone"},
		{nil, abi.Null(), "the record is a tombstone"},
		{nil, abi.String("secret"), "the record's value is not a JSON object or array, but text"},
		{nil, abi.Bytes([]byte("secret")), "the record's value is not a JSON object or array, but bytes"},
		{nil, parse(t, `7`), "the record's value is not a JSON object or array, but a number"},
		{nil, parse(t, `{"correlationKey":"secret"}`), "message.path.messageName: messageName matches nothing"},
		{nil, parse(t, `{"messageName":"secret","correlationKey":null}`), "message.path.correlationKey: correlationKey is null"},
		{
			map[string]string{keySetting: "$.order.id"}, parse(t, `{"messageName":"secret","order":"secret"}`),
			"message.path.correlationKey: $.order.id matches nothing",
		},
		{
			map[string]string{nameSetting: "a.sum()"}, parse(t, `{"a":["secret"]}`),
			"message.path.messageName: a.sum() matches nothing: sum() found no numbers",
		},
		{
			nil, parse(t, `{"messageName":"m","correlationKey":"k","variables":"secret"}`),
			"message.path.variables: variables gives text; variables must be an object or null",
		},
		{
			map[string]string{missingSetting: failRecord}, parse(t, `{"messageName":"m","correlationKey":"secret"}`),
			"message.path.variables: variables matches nothing",
		},
		{nil, parse(t, `{"messageName":["secret"],"correlationKey":"k"}`), "message.path.messageName: messageName gives an array"},
		{nil, parse(t, `{"messageName":"m","correlationKey":{"a":"secret"}}`), "message.path.correlationKey: correlationKey gives an object"},
		{nil, parse(t, `{"messageName":"m","correlationKey":1e7}`), "message.path.correlationKey: correlationKey gives a number with a decimal point"},
		{nil, parse(t, `{"messageName":"m","correlationKey":"k","timeToLive":"secret"}`), "message.path.timeToLive: timeToLive gives text"},
		{nil, parse(t, `{"messageName":"m","correlationKey":"k","timeToLive":-1}`), "message.path.timeToLive: timeToLive gives a negative number"},
		{nil, parse(t, `{"messageName":"m","correlationKey":"k","timeToLive":1e30}`), "message.path.timeToLive: timeToLive gives a number"},
		{map[string]string{idSetting: "id"}, parse(t, `{"messageName":"m","correlationKey":"k"}`), "message.path.messageId: id matches nothing"},
		{map[string]string{idSetting: "id"}, parse(t, `{"messageName":"m","correlationKey":"k","id":""}`), "message.path.messageId: id is empty"},
		{
			map[string]string{nameSetting: "[0]", keySetting: "[0]"}, parse(t, `["secret"]`),
			"message.path.variables: variables matches nothing, and the whole value is an array",
		},
		{
			map[string]string{nameSetting: "[0].length()", keySetting: "[0].length()", timeToLiveSetting: "$..*..*..*"},
			parse(t, strings.Repeat("[", 40)+`"`+strings.Repeat("secret", 2000)+`"`+strings.Repeat("]", 40)),
			"message.path.timeToLive: $..*..*..* matches more than 32 MiB",
		},
	} {
		_, err := mapValue(t, c.settings, c.value)
		if err == nil || !strings.HasPrefix(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestEveryBadSettingIsReported(t *testing.T) {
	_, err := configure(map[string]string{nameSetting: "", keySetting: "$.a b", variablesSetting: "", timeToLiveSetting: "ttl."})
	var got []string
	for _, e := range abi.SettingErrors(err) {
		got = append(got, e.Setting+" "+e.Message)
	}
	want := []string{
		"message.path.messageName needs a JSONPath such as $.order.id: the path is empty",
		"message.path.correlationKey needs a JSONPath such as $.order.id: at character 4: a blank needs brackets, as in ['first name']",
		"message.path.timeToLive needs a JSONPath such as $.order.id: at character 5: expected a name, * or [",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
