// Package check tests `driftgate check --scratch` on real databases, and against what the gate
// then does. The tests of MySQL, of a migration tool and of the example need the build tag stack.
package check
