/**
 * A till's client for the inkgate gateway. Make a {@link inkgate.Signature}, from a terminal's data
 * or with a {@link inkgate.Recorder}, and send it with a {@link inkgate.Till}.
 */
package inkgate;
