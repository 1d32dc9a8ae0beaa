package main

import (
	"errors"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
)

func isText(v abi.Value) bool { return v.Kind() == abi.KindString || v.Kind() == abi.KindBytes }

// textOf returns a scalar as it stands in a URL or a header. Its error has no subject, so that the caller can put one in front.
func textOf(v abi.Value) (string, error) {
	const secondsPerDay = 24 * 60 * 60
	switch kind := v.Kind(); {
	case isText(v) && !utf8.Valid(v.Bytes()):
		return "", errors.New("is bytes that are not UTF-8; turn it into a string with a transform")
	case isText(v):
		return v.Text(), nil
	case kind.IsInt():
		return strconv.FormatInt(v.Int(), 10), nil
	case kind == abi.KindBoolean:
		return strconv.FormatBool(v.Bool()), nil
	case kind == abi.KindFloat32:
		return strconv.FormatFloat(v.Float(), 'f', -1, 32), nil
	case kind == abi.KindFloat64:
		return strconv.FormatFloat(v.Float(), 'f', -1, 64), nil
	case kind == abi.KindDate:
		return time.Unix(v.Int()*secondsPerDay, 0).UTC().Format(time.DateOnly), nil
	case kind == abi.KindTime:
		return time.UnixMilli(v.Int()).UTC().Format("15:04:05.000"), nil
	case kind == abi.KindTimestamp:
		return time.UnixMilli(v.Int()).UTC().Format("2006-01-02T15:04:05.000Z"), nil
	case kind == abi.KindDecimal:
		return "", errors.New("is a decimal; turn it into a string with the transform Cast")
	default:
		return "", errors.New("is of the type " + kind.String() + ", which has no text; name one of its fields")
	}
}
