package config

import (
	"fmt"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java/regex"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// SinkSettings say what a sink reads.
var SinkSettings = []abi.Setting{
	{Name: "topics", Type: abi.TypeList, Doc: "The topics to read. Give this or topics.regex."},
	{Name: "topics.regex", Doc: "A Java regular expression. Every topic whose whole name it matches is read."},
}

// TargetSettings are those of a sink that writes records through converters.
var TargetSettings = []abi.Setting{
	{Name: "target.key.converter", Doc: "The converter that writes keys, with its settings under this name. Without it, the one that read them."},
	{Name: "target.value.converter", Doc: "The same for values."},
	{Name: "target.header.converter", Doc: "The same for the headers that a transform adds or changes."},
}

// Topics is a sink's subscription: names, or a pattern.
type Topics struct {
	Names   []string
	Pattern *regex.Pattern
	matched *lru.Cache[string, match]
}

type match struct {
	included bool
	err      error
}

// matchTimeout stops a pattern that backtracks without end. A normal pattern needs microseconds.
const matchTimeout = 2 * time.Second

// Match reports whether the sink reads the topic. It fails if the pattern takes too long to say.
func (t Topics) Match(topic string) (bool, error) {
	if t.Pattern == nil {
		return slices.Contains(t.Names, topic), nil
	}
	// A sink may ask for each record.
	m, known := t.matched.Get(topic)
	if !known {
		m.included, m.err = t.Pattern.TryMatch(topic)
		if m.err != nil {
			m.err = fmt.Errorf("matching it against the topic %s takes more than %v; rewrite it without a repeat inside a repeat, such as (a+)+", topic, matchTimeout)
		}
		t.matched.Add(topic, m)
	}
	return m.included, m.err
}

// Includes is Match for a caller that cannot fail. A task never reads a topic for which Match fails.
func (t Topics) Includes(topic string) bool {
	included, _ := t.Match(topic)
	return included
}

func parseTopics(s abi.Settings, problems *settings.Problems) Topics {
	t := Topics{Names: s.List("topics")}
	switch pattern := s.String("topics.regex"); {
	case pattern == "" && len(t.Names) == 0:
		problems.Errorf("topics", "a sink needs topics or topics.regex")
	case pattern != "" && len(t.Names) > 0:
		problems.Errorf("topics.regex", "cannot be used together with topics; remove one")
	case pattern != "":
		t.matched, _ = lru.New[string, match](1024) // Only a size under 1 is an error.
		var err error
		t.Pattern, err = regex.CompileWithTimeout(pattern, matchTimeout)
		if err != nil {
			problems.Errorf("topics.regex", "%v", err)
		}
	}

	for _, name := range t.Names {
		if err := kafka.CheckTopic(name); err != nil {
			problems.Errorf("topics", "%q: %v", name, err)
		}
	}
	return t
}
