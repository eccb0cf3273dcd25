package database

// Migration is what one did to a database, as its catalog showed it.
type Migration struct {
	// Server is the one that it ran on, and Before has all tables as they were.
	Server Server
	Before []Table
	// Stages are the moments at which it wrote rows, and last its end.
	Stages []Stage
}

// Stage is a moment of a Migration.
type Stage struct {
	// Statements are those that ran since the stage before. Opaque is set if they are not known.
	Statements []string
	Opaque     bool
	// Tables are those that were written then or, at the end, all.
	Tables []Table
}
