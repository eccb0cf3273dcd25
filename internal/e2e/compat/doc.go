// Package compat fails when the working tree breaks what the last release promised: its Go API, what
// scripts see of its program, and the data that it stored. It builds the release from the git history,
// and knows both programs only from the outside. The tests need the build tag compat.
package compat
