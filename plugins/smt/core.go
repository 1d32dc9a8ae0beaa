//go:build core

package main

import "github.com/ferrule-connect/ferrule/abi/guest"

var beyondCore []guest.Provider
