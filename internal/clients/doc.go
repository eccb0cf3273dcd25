// Package clients makes the clients that a configuration describes: of Kafka,
// of the registry and of each pipeline's sink. The daemon and the commands
// both get theirs here, so they read a configuration alike.
//
// A sink that is a file admits one process. [Warehouses] holds such a file for
// a daemon and answers for it on a socket, where [OpenSink] finds it.
package clients
