package main

import (
	"encoding/binary"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// These write AMQP by the standard's numbers, and share none of the decoder's.

func wire(digits string) string {
	p, err := hex.DecodeString(strings.ReplaceAll(digits, " ", ""))
	if err != nil {
		panic(err)
	}
	return string(p)
}

func u32(n int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }

func sized(code byte, content string) string {
	if len(content) < 256 {
		return string([]byte{code, byte(len(content))}) + content
	}
	return string([]byte{code + 0x10}) + u32(len(content)) + content
}

func compound(code string, items []string) string {
	content := u32(len(items)) + strings.Join(items, "")
	return code + u32(len(content)) + content
}

const null = "\x40"

func bin(s string) string         { return sized(0xa0, s) }
func str(s string) string         { return sized(0xa1, s) }
func sym(s string) string         { return sized(0xa3, s) }
func list(items ...string) string { return compound("\xd0", items) }
func dict(items ...string) string { return compound("\xd1", items) }

func header(fields ...string) string       { return "\x00\x53\x70" + list(fields...) }
func properties(fields ...string) string   { return "\x00\x53\x73" + list(fields...) }
func application(entries ...string) string { return "\x00\x53\x74" + dict(entries...) }
func data(s string) string                 { return "\x00\x53\x75" + bin(s) }
func sequence(items ...string) string      { return "\x00\x53\x76" + list(items...) }
func valueOf(v string) string              { return "\x00\x53\x77" + v }

type props = map[string]string

var modes = []string{"BASE64", "JSON", "BASE64_JSON"}

func configure(t testing.TB, given props) guest.Stage {
	t.Helper()
	s, problems := settings.Parse(provider.Settings, given)
	stage, err := provider.New(s)
	if err != nil || len(problems) > 0 {
		t.Fatal(err, problems)
	}
	return stage
}

func decode(stage guest.Stage, message string) (abi.Record, error) {
	r := abi.Record{Value: abi.Data{Value: abi.Bytes([]byte(message))}}
	err := stage.Apply(&r)
	return r, err
}

func show(d abi.Data) string {
	if d.IsNull() {
		return "<null>"
	}
	return d.Text()
}

// expect compares text, or an error when want starts with "!".
func expect(t *testing.T, name, got string, err error, want string) {
	t.Helper()
	problem, fails := strings.CutPrefix(want, "!")
	if fails != (err != nil) || fails && !strings.Contains(err.Error(), problem) || !fails && got != want {
		t.Errorf("%q: got %q, %v; want %q", name, got, err, want)
	}
}
