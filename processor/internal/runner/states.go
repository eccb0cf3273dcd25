package runner

// state is where a table stands with this member.
type state string

const (
	// unowned has no lease, and waits for the source to acquire the table.
	unowned state = "unowned"
	// claiming takes the lease and reads what is stored.
	claiming state = "claiming"
	// inspecting compares that with the configuration, the destination and the logs.
	inspecting state = "inspecting"
	// halted may not be read at all, as after a gap. It carries out commands.
	halted state = "halted"
	// flowing writes what is delivered, and carries out commands.
	flowing state = "flowing"
	// stopped holds what is delivered, and carries out commands.
	stopped state = "stopped"
	// drainAsked is stopped, and sends a batch back so that the source lists the partitions' ends afresh.
	drainAsked state = "drain asked"
	// draining is stopped, and writes the records that precede the stop.
	draining state = "draining"
	// drained is stopped, and carries out the command that asked for the drain.
	drained state = "drained"
	// recovering has had a failure whose outcome is unknown. It backs off, and then reads what is stored.
	recovering state = "recovering"
)

// event is what a step of a state ends with.
type event string

const (
	// idle and worked leave the state as it is. After idle the runner sleeps until something happens.
	idle   event = "idle"
	worked event = "worked"

	acquired event = "acquired"
	claimed  event = "claimed"
	fit      event = "fit"
	unfit    event = "unfit"
	// held and released follow the control topic's stops.
	held     event = "held"
	released event = "released"
	// needsDrain, sentBack, reachedStop and answered are the steps of a drain.
	needsDrain  event = "needs a drain"
	sentBack    event = "sent a batch back"
	reachedStop event = "reached the stop"
	answered    event = "answered"
	// doubted asks for another inspection of a table that has no logs to be fetched first.
	doubted event = "doubted"
	// failed is an outage.
	failed event = "failed"
	// lost ends the tenure: the source or another writer took the table, or its logs must be fetched afresh.
	lost event = "lost"
)

// transitions is every way from one state to another.
var transitions = map[state]map[event]state{
	unowned:    {acquired: claiming},
	claiming:   {claimed: inspecting, failed: unowned, lost: unowned},
	inspecting: {fit: flowing, unfit: halted, failed: unowned, lost: unowned},
	halted:     {doubted: inspecting, failed: unowned, lost: unowned},
	flowing:    {held: stopped, doubted: inspecting, failed: recovering, lost: unowned},
	stopped:    {released: flowing, needsDrain: drainAsked, doubted: inspecting, failed: recovering, lost: unowned},
	drainAsked: {sentBack: draining, released: flowing, lost: unowned},
	draining:   {reachedStop: drained, released: flowing, doubted: inspecting, failed: recovering, lost: unowned},
	drained:    {answered: stopped, failed: recovering, lost: unowned},
	recovering: {claimed: flowing, failed: recovering, lost: unowned},
}
