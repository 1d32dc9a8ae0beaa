package loglevel

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
)

func TestWhichLoggersWriteDebugLines(t *testing.T) {
	for _, c := range []struct{ settings, want string }{
		{"", ""},
		{"root=DEBUG", "root rest plugin a a-plugin b"},
		{"rest=ALL", "rest"},
		{"plugins=DEBUG", "plugin"},
		{"connectors=DEBUG", "a a-plugin b"},
		{"connectors.a=DEBUG", "a a-plugin"},
		{"connectors=DEBUG connectors.a=WARN", "b"},
		{"connectors.a=DEBUG connectors=INFO", ""},
		{"rest=DEBUG connectors.a=DEBUG root=INFO", ""},
		{"root=DEBUG connectors=OFF plugins=FATAL", "root rest"},
		{"org.apache.kafka=DEBUG", ""},
	} {
		var out strings.Builder
		levels := New(hclog.New(&hclog.LoggerOptions{Level: hclog.Info, Output: &out}))
		// The loggers are made first, because a new level must reach the loggers that already exist.
		root := levels.Logger()
		loggers := map[string]hclog.Logger{
			"root":     root,
			"rest":     root.Named(REST),
			"plugin":   root.With("plugin", "mask"),
			"a":        root.With("connector", "a").With("task", 0),
			"a-plugin": root.With("connector", "a", "plugin", "mask"),
			"b":        root.With("connector", "b"),
		}
		for setting := range strings.FieldsSeq(c.settings) {
			name, level, _ := strings.Cut(setting, "=")
			if err := levels.Set(name, level); err != nil {
				t.Fatal(err)
			}
		}
		for name, log := range loggers {
			out.Reset()
			log.Debug("line")
			want := slices.Contains(strings.Fields(c.want), name)
			if wrote := out.Len() > 0; wrote != want || log.IsDebug() != want {
				t.Errorf("after %q, %s: wrote %v and IsDebug %v, want %v", c.settings, name, wrote, log.IsDebug(), want)
			}
		}
	}
}

func TestSetRefusesBadInputAndChangesNothing(t *testing.T) {
	levels := New(hclog.NewNullLogger())
	for _, c := range []struct{ name, level string }{{Root, "LOUD"}, {Root, "debug"}, {strings.Repeat("x", maxNameLength+1), "DEBUG"}} {
		if err := levels.Set(c.name, c.level); err == nil {
			t.Errorf("%.10s=%s was accepted", c.name, c.level)
		}
		if got := levels.Get(c.name); got.Level != "OFF" || !got.Modified.IsZero() {
			t.Errorf("%.10s=%s changed the setting to %+v", c.name, c.level, got)
		}
	}
}

func TestTheNumberOfSettingsIsLimitedUntilRootIsSet(t *testing.T) {
	levels := New(hclog.NewNullLogger())
	full := *levels.settings.Load()
	for i := range maxSettings - 1 {
		full[fmt.Sprint("logger", i)] = full[Root]
	}
	if err := levels.Set("extra", "INFO"); err == nil {
		t.Error("a setting beyond the limit was accepted")
	}
	if err := levels.Set(Root, "INFO"); err != nil {
		t.Fatal(err)
	}
	want := []string{Connectors, "connectors.a", Plugins, REST, Root}
	if got := levels.Names([]string{"a"}); !slices.Equal(got, want) {
		t.Errorf("got %d names, want %v", len(got), want)
	}
}

func TestAHidingLoggerHidesErrorsInEveryDerivedLogger(t *testing.T) {
	var out strings.Builder
	levels := New(hclog.New(&hclog.LoggerOptions{Output: &out}))
	log := levels.HidingLogger(func(error) error { return errors.New("hidden") })
	for _, derived := range []hclog.Logger{log, log.With("connector", "a"), log.Named(REST)} {
		out.Reset()
		derived.Warn("failed", "error", errors.New("s3cret"))
		if line := out.String(); !strings.Contains(line, "error=hidden") || strings.Contains(line, "s3cret") {
			t.Errorf("got %q", line)
		}
	}
}
