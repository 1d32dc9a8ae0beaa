//go:build wasip1

// Command guest is an ordinary Go program for the meter's tests and benchmarks.
package main

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"slices"
	"strconv"
)

func main() {}

const (
	tagInt = iota
	tagText
	tagStruct
)

func item(tag byte, body []byte) []byte {
	return append(binary.AppendUvarint([]byte{tag}, uint64(len(body))), body...)
}

func record(depth int) []byte {
	var body []byte
	for i := range 4 {
		body = append(body, item(tagInt, binary.AppendUvarint(nil, uint64(i)<<(5*i)))...)
		body = append(body, item(tagText, []byte("field number "+strconv.Itoa(i)))...)
		if depth > 0 && i%2 == 0 {
			body = append(body, record(depth-1)...)
		}
	}
	return item(tagStruct, body)
}

var (
	input  = record(2)
	output []byte
)

//go:noinline
func uvarint(b []byte) (uint64, int) { return binary.Uvarint(b) }

//go:noinline
func next(b []byte) (tag byte, body, rest []byte) {
	size, n := uvarint(b[1:])
	return b[0], b[1+n:][:size], b[1+n:][size:]
}

//go:noinline
func mix(h, v uint64) uint64 { return (h ^ v) * 1099511628211 }

func visit(h uint64, b []byte) uint64 {
	for len(b) > 0 {
		tag, body, rest := next(b)
		b = rest
		switch tag {
		case tagInt:
			v, _ := uvarint(body)
			h = mix(h, v)
		case tagText:
			output = append(output, body...)
			h = mix(h, uint64(len(output)))
		case tagStruct:
			h = visit(h, body)
		}
	}
	return h
}

// walk makes many small calls over length-prefixed data.
//
//go:wasmexport walk
func walk(n uint32) (h uint64) {
	for range n {
		output = output[:0]
		h = visit(h, input)
	}
	return h
}

// scan is a tight loop with no calls.
//
//go:wasmexport scan
func scan(n uint32) (h uint64) {
	for range n {
		for _, c := range input {
			h = h*31 + uint64(c)
		}
	}
	return h
}

// mixed uses reflection, maps, the collector, goroutines and recover, the last
// three of which unwind and resume functions through their dispatch loops.
//
//go:wasmexport mixed
func mixed(n uint32) (h uint64) {
	results := make(chan []byte)
	for i := range int(n) {
		go func() {
			var text []byte
			defer func() {
				if recover() != nil {
					results <- text
				}
			}()
			numbers := []int{i * 7 % 13, i, 5, i % 3}
			slices.Sort(numbers)
			text, _ = json.Marshal(map[string]any{"n": numbers, "f": float64(i) / 3, "b": input[:i%64]})
			_ = make([]byte, 8<<10)[len(text)<<20]
		}()
		var v any
		if err := json.Unmarshal(<-results, &v); err != nil {
			panic(err)
		}
		text, _ := json.Marshal(v)
		h = mix(h, uint64(crc32.ChecksumIEEE(text)))
	}
	return h
}

//go:wasmexport spin
func spin(n uint32) (h uint64) {
	for n > 0 {
		h++
	}
	return h
}
