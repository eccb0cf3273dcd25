// Package check tests `driftgate check --scratch` on real databases, and against what the gate
// then does. The tests of MySQL and of a migration tool need the build tag stack.
package check
