//go:build real && linux

package bench

import (
	"hash/maphash"
	"testing"

	"github.com/mailru/easyjson/jlexer"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A digest stands for all that a worker put out in one round.
type digest struct {
	count int
	sums  [partitions]uint64
	// times has the records' timestamps, which are apart because Bento cannot write them.
	times [partitions]uint64
}

var seed = maphash.MakeSeed()

func mix(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }

func hashBytes(p []byte) uint64 { return maphash.Bytes(seed, p) }

// add takes in all of a record, and its place in its partition.
func (d *digest) add(r *kgo.Record, hashValue func([]byte) uint64) {
	sum := mix(hashBytes(r.Key), hashValue(r.Value))
	for _, h := range r.Headers {
		sum = mix(mix(sum, maphash.String(seed, h.Key)), hashBytes(h.Value))
	}
	d.count, d.sums[r.Partition] = d.count+1, mix(d.sums[r.Partition], sum)
	d.times[r.Partition] = mix(d.times[r.Partition], uint64(r.Timestamp.UnixMilli()))
}

// digestOf returns the digest of n orders in that format, from the given number on. isFiltered leaves out those that the chain drops.
func digestOf(from, n int, as format, hashValue func([]byte) uint64, isFiltered bool) (d digest) {
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic("")
	for i := range n {
		if r := newOrder(from+i).record(i, as); r.Headers == nil || !isFiltered {
			r.Partition = int32(byKey.Partition(r, partitions))
			d.add(r, hashValue)
		}
	}
	return d
}

// hashJSON is the same for texts that are equal as data. Text that is not JSON counts as bytes.
func hashJSON(p []byte) uint64 {
	lexer := jlexer.Lexer{Data: p}
	sum := hashNext(&lexer)
	lexer.Consumed()
	if !lexer.Ok() {
		return hashBytes(p)
	}
	return sum
}

func hashNext(l *jlexer.Lexer) (sum uint64) {
	switch kind := l.CurrentToken(); {
	case kind == jlexer.TokenString:
		return maphash.String(seed, l.UnsafeString())
	case kind == jlexer.TokenNumber:
		return maphash.Comparable(seed, l.Float64())
	case kind != jlexer.TokenDelim:
		return mix(0, hashBytes(l.Raw()))
	case l.IsDelim('['):
		for l.Delim('['); !l.IsDelim(']'); l.WantComma() {
			sum = mix(sum, hashNext(l))
		}
		l.Delim(']')
		return mix(sum, '[')
	default:
		for l.Delim('{'); !l.IsDelim('}'); l.WantComma() {
			name := maphash.String(seed, l.UnsafeString())
			l.WantColon()
			sum += mix(name, hashNext(l))
		}
		l.Delim('}')
		return mix(sum, '{')
	}
}

func TestRealDigestTellsDataAndNotSpelling(t *testing.T) {
	const text = `{"a":[1.50,"é",null],"b":{"c":true}}`
	for other, equal := range map[string]bool{
		`{"b":{"c":true}, "a":[1.5,"\u00e9",null]}`: true,
		`{"a":["é",1.5,null],"b":{"c":true}}`:       false,
		`{"a":[1.5,"é",null],"b":{"c":false}}`:      false,
		`{"a":[1.5,"é","null"],"b":{"c":true}}`:     false,
		`{"b":[1.5,"é",null],"a":{"c":true}}`:       false,
		`{"a":[1.5,"é",null],"b":{"c":true}}]`:      false,
	} {
		if got := hashJSON([]byte(text)) == hashJSON([]byte(other)); got != equal {
			t.Errorf("%s: equal is %t", other, got)
		}
	}
}
