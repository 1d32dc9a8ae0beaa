// Probe is a plugin for tests. Its transform stamps each value with the module's
// version, after doing whatever the value's field "do" says, unless "only" names another version
// or "except" names this one. It drops a value whose "id" the instance has seen before.
package main

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

var version = "1"

func init() {
	guest.Register("probe", version,
		guest.Provider{
			Types:    []string{"Probe"},
			Settings: []abi.Setting{{Name: "refuse.version"}},
			New: func(s abi.Settings) (guest.Stage, error) {
				if s.String("refuse.version") == version {
					return guest.Stage{}, &abi.SettingError{Setting: "refuse.version", Message: "is this very version"}
				}
				return guest.Stage{Apply: probe}, nil
			},
		},
		guest.Provider{
			Types:    []string{"Upper"},
			Settings: []abi.Setting{{Name: "form", Choices: []string{"bytes", "json"}, Required: true}},
			New: func(s abi.Settings) (guest.Stage, error) {
				return guest.Stage{Writes: abi.PartValue, Form: abi.Form(s.String("form")), Apply: upper}, nil
			},
		},
		guest.Provider{
			Role:  abi.Predicate,
			Types: []string{"Flagged"},
			New: func(abi.Settings) (guest.Stage, error) {
				return guest.Stage{Reads: abi.PartValue, Test: func(r *abi.Record) (bool, error) { return r.Value.Field("flag").Bool(), nil }}, nil
			},
		},
		guest.Provider{
			Types: []string{"org.apache.kafka.connect.transforms.Filter"},
			New: func(abi.Settings) (guest.Stage, error) {
				return guest.Stage{Apply: func(*abi.Record) error { return errors.New("the probe's Filter") }}, nil
			},
		})
}

func main() {}

func upper(r *abi.Record) error {
	if !r.Value.IsNull() {
		r.Value.Value = abi.Bytes(bytes.ToUpper(r.Value.Bytes()))
	}
	return nil
}

var (
	hoard [][]byte
	seen  int
	tries int
	ids   = map[string]bool{}
)

func probe(r *abi.Record) error {
	seen++
	n := r.Value.Field("n").Int()
	do := r.Value.Field("do").Text()
	if only := r.Value.Field("only").Text(); only != "" && only != version {
		do = ""
	}
	if r.Value.Field("except").Text() == version {
		do = ""
	}
	if notice := r.Value.Field("notice").Text(); notice != "" {
		guest.Notice(notice)
	}
	if id := r.Value.Field("id").Text(); id != "" {
		if ids[id] {
			return guest.ErrDrop
		}
		ids[strings.Clone(id)] = true
	}
	switch do {
	case "drop":
		return guest.ErrDrop
	case "fail":
		return errors.New("told to fail")
	case "retry":
		if tries++; int64(tries) <= n {
			return errors.Join(errors.New("not yet"), guest.ErrRetry)
		}
	case "split":
		for part := range n - 1 {
			extra := *r
			if err := guest.Set(&extra.Value, "part", abi.Int(abi.KindInt64, part+1)); err != nil {
				return err
			}
			guest.Emit(extra)
		}
	case "fork":
		go func() { tries++ }()
	case "join":
		if tries == 0 {
			return errors.New("the goroutine has had no turn")
		}
	case "reroute":
		r.Topic, r.Partition, r.Offset = "elsewhere", 7, 7
	case "header":
		r.Headers = append(r.Headers, abi.Header{Name: "added", Data: abi.Data{Value: abi.String("yes")}})
	case "panic":
		panic("told to panic")
	case "panic unless first":
		if seen > 1 {
			panic("not first")
		}
	case "spin":
		for {
			seen++
		}
	case "recurse":
		seen = double(200)
	case "sleep":
		time.Sleep(time.Duration(n) * time.Millisecond)
	case "hoard":
		for {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	case "keep":
		for range n {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	case "pad": // to n bytes, or to twenty times as many as it has
		size := max(int(n), 20*len(r.Value.Field("pad").Bytes()))
		if err := guest.Set(&r.Value, "pad", abi.String(strings.Repeat("x", size))); err != nil {
			return err
		}
	case "exit":
		os.Exit(0)
	case "garbage":
		r.Value.Value = abi.Value{99}
		return nil
	case "misfit":
		r.Value.Schema = &abi.Schema{Type: abi.KindInt8}
		return nil
	case "log":
		for range n {
			guest.Log(guest.Warn, "hello\nfrom the guest")
		}
	case "snoop":
		_, err := os.ReadDir("/")
		if err == nil || len(os.Environ()) > 0 {
			return errors.New("the sandbox leaks: " + strings.Join(os.Environ(), " "))
		}
	}
	return guest.Set(&r.Value, "version", abi.String(version))
}

func double(depth int) int {
	if depth == 0 {
		return 1
	}
	return double(depth-1) + double(depth-1)
}
