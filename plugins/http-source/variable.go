package main

import (
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
)

// cursorVariable stands for the cursor of the next page.
const cursorVariable = "page.cursor"

// A variable is one ${...} of the config.
type variable struct {
	// subject names the variable in errors.
	subject    string
	expression expression
	usesCursor bool
}

func parseVariables(c *config) (all []variable) {
	templates := c.String(templatesSetting)
	for _, given := range c.Variables() {
		p := &parser{rest: given.Text, takesBareNames: templates == compatibleTemplates}
		e, err := p.parse()
		if templates == noTemplates {
			c.refuse(given.Setting, "has ${"+given.Text+"}, but "+templatesSetting+" turns templates off; remove one of them")
		} else if err != nil {
			c.refuse(given.Setting, "has ${"+given.Text+"}, in which "+err.Error())
		}
		all = append(all, variable{subject: "${" + given.Text + "} in " + given.Setting, expression: e, usesCursor: p.usesCursor})
	}
	return all
}

// valueAt returns the variable's text. It is null for the cursor of a first page, which leaves its query parameter or header out.
func (v *variable) valueAt(at position) (abi.Value, error) {
	result, err := v.expression.evaluate(at)
	switch {
	case errors.Is(err, errNoCursor):
		return abi.Null(), nil
	case err != nil:
		return nil, errors.New(v.subject + ": " + err.Error())
	default:
		return abi.String(result.text), nil
	}
}
