/**
 * A till's client for the inkgate gateway. Build a {@link inkgate.Signature}, from a point array or
 * with a {@link inkgate.Recorder}, and send it with a {@link inkgate.Till}.
 */
package inkgate;
