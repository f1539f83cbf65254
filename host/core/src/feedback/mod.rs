//! Lets phenomena steer sampling and load shedding.
