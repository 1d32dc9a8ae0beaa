package jsonpath

import (
	"math"

	"github.com/ferrule-connect/ferrule/abi"
)

const anyNumber = -1

// A function adds its result for v to c.out.
type function struct {
	arguments int
	run       func(c *call, v abi.Value) error
}

var functions = map[string]function{
	"length": {0, length},
	"size":   {0, length},
	"keys":   {0, keys},
	"first":  {0, func(c *call, v abi.Value) error { return c.pick(v, 0) }},
	"last":   {0, func(c *call, v abi.Value) error { return c.pick(v, -1) }},
	"index":  {1, index},
	"concat": {anyNumber, concat},
	"append": {anyNumber, appendItems},
	"min":    statistic(func(t totals) float64 { return t.least }),
	"max":    statistic(func(t totals) float64 { return t.most }),
	"sum":    statistic(func(t totals) float64 { return t.sum }),
	"avg":    statistic(func(t totals) float64 { return t.sum / t.count }),
	"stddev": statistic(func(t totals) float64 {
		// Rounding can take the variance of equal numbers below zero.
		return math.Sqrt(max(0, t.squares/t.count-t.sum*t.sum/t.count/t.count))
	}),
}

// A call is a function at one place in a path.
type call struct {
	function function
	name     string
	args     []*operand
	// over is the deep scan that the path starts with. The function then gets all its matches at once, as an array.
	over *Path

	values []abi.Value // of args
	out    abi.Builder
}

func (c *call) apply(in scope, v abi.Value) (result abi.Value, err error) {
	if c.over != nil {
		v, err = c.over.read(in, v)
		if err != nil {
			return nil, err
		}
	}
	c.values = c.values[:0]
	for _, arg := range c.args {
		// In an argument, @ is the root too.
		value, err := arg.get(in, in.root)
		if value == nil {
			return nil, err
		}
		c.values = append(c.values, value)
	}
	reuse(&c.out)
	if err := c.function.run(c, v); err != nil {
		return nil, err
	}
	return abi.Value(c.out), nil
}

// eachArgument visits the arguments, and in place of an array its elements.
func (c *call) eachArgument(visit func(abi.Value)) {
	for _, v := range c.values {
		if v.Kind() != abi.KindArray {
			visit(v)
		}
		for item := range v.Items() {
			visit(item)
		}
	}
}

func length(c *call, v abi.Value) error {
	if v.Kind() < abi.KindArray {
		c.out.Null()
	} else {
		c.out.Int(abi.KindInt64, int64(v.Len()))
	}
	return nil
}

func keys(c *call, v abi.Value) error {
	if !v.Kind().IsObject() {
		c.out.Null()
		return nil
	}
	c.out.Open(abi.KindArray)
	for key := range v.Entries() {
		c.out.Add(key)
	}
	c.out.Close(0)
	return nil
}

func index(c *call, v abi.Value) error {
	if !isNumber(c.values[0]) {
		return typeError("index() needs a number as its argument")
	}
	return c.pick(v, int(max(math.MinInt32, min(math.MaxInt32, toFloat(c.values[0])))))
}

func (c *call) pick(array abi.Value, index int) error {
	if array.Kind() != abi.KindArray {
		return typeError(c.name + "() needs an array")
	}
	v := item(array, index)
	if v == nil {
		return ErrNotFound
	}
	c.out.Add(v)
	return nil
}

// concat joins the strings in the array that it follows, and the text of every argument and scanned value.
func concat(c *call, v abi.Value) error {
	add := func(v abi.Value) {
		if !v.IsNull() {
			c.out = AppendText(c.out, v)
		}
	}
	c.out.Open(abi.KindString)
	for item := range v.Items() {
		if item.Kind() == abi.KindString || c.over != nil {
			add(item)
		}
	}
	c.eachArgument(add)
	c.out.Close(0)
	return nil
}

func appendItems(c *call, v abi.Value) error {
	c.out.Add(v)
	if v.Kind() == abi.KindArray {
		for _, value := range c.values {
			c.out.Add(value)
		}
		c.out.Close(0)
	}
	return nil
}

type totals struct{ count, sum, squares, least, most float64 }

// statistic makes a function of the numbers in an array and in the arguments.
func statistic(result func(totals) float64) function {
	return function{anyNumber, func(c *call, v abi.Value) error {
		t := totals{least: math.Inf(1), most: math.Inf(-1)}
		add := func(v abi.Value) {
			if isNumber(v) {
				f := toFloat(v)
				// The conversion prevents a fused multiply-add, which would round differently from Java.
				t = totals{t.count + 1, t.sum + f, t.squares + float64(f*f), min(t.least, f), max(t.most, f)}
			}
		}
		for item := range v.Items() {
			add(item)
		}
		c.eachArgument(add)
		if t.count == 0 {
			return typeError(c.name + "() found no numbers")
		}
		c.out.Float(abi.KindFloat64, result(t))
		return nil
	}}
}
