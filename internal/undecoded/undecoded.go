// Package undecoded lets a check tell a setting that is absent from one whose value was in error.
package undecoded

import (
	"slices"

	"github.com/millrace/millrace/pipelines/component"
)

// Any reports whether one of the attributes could not be decoded. That has been reported, and to ask for the
// attribute as well would mislead.
func Any(c component.Checker, attributes ...string) bool {
	block, knows := c.(interface{ Failed(attribute string) bool })
	return knows && slices.ContainsFunc(attributes, block.Failed)
}
