// Package limits holds the tests that send the real agent more than it should take, and look at the files it leaves.
package limits
