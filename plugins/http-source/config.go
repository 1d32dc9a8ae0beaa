package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
)

// A config reads settings, and collects what is wrong with them.
type config struct {
	abi.Settings
	problems []error
}

func (c *config) refuse(setting, message string) {
	c.problems = append(c.problems, &abi.SettingError{Setting: setting, Message: message})
}

func (c *config) err() error { return errors.Join(c.problems...) }

// pairs reads a setting such as "a=1, b=2".
func (c *config) pairs(setting string) (all []abi.Pair) {
	for pair := range strings.SplitSeq(c.String(setting), ",") {
		name, value, hasValue := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		switch {
		case name == "" && !hasValue:
		case name == "" || !hasValue:
			c.refuse(setting, "must be a list such as a=1, b=2")
		case strings.HasPrefix(name, ownPrefix):
			c.refuse(setting, "has "+name+", but names that start with "+ownPrefix+" are Ferrule's; choose another")
		default:
			all = append(all, abi.Pair{Name: name, Value: strings.TrimSpace(value)})
		}
	}
	return all
}

// pointer reads one JSON Pointer of a setting.
func (c *config) pointer(setting, text string) pointer {
	if text != "" && text[0] != '/' {
		c.refuse(setting, "has "+text+", which is no JSON Pointer; start it with /, as in /data/items")
	}
	return newPointer(setting, text)
}

// optionalPointer returns nil if the setting is not given.
func (c *config) optionalPointer(setting string) *pointer {
	if c.String(setting) == "" {
		return nil
	}
	return new(c.pointer(setting, c.String(setting)))
}

// statuses reads a list such as "200..205, 207".
func (c *config) statuses(setting string) (all []int) {
	for _, text := range c.List(setting) {
		first, last, isRange := strings.Cut(text, "..")
		if !isRange {
			last = first
		}
		// Text that is no number reads as 0, which is out of range.
		from, _ := strconv.Atoi(strings.TrimSpace(first))
		to, _ := strconv.Atoi(strings.TrimSpace(last))
		if from < 100 || to < from || to > 599 {
			c.refuse(setting, "has "+text+", which is no status from 100 to 599, nor a range such as 200..299")
			continue
		}
		for status := from; status <= to; status++ {
			all = append(all, status)
		}
	}
	return all
}
