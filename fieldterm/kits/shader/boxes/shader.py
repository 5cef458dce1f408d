# Edit the shader and run the box. It is given `resolution` and `time`, and must set `colour`.
SOURCE = """\
float ridge(float x, float seed) {
    return 0.05 * sin(3.0 * x + seed) + 0.02 * sin(8.3 * x + 2.0 * seed) + 0.006 * sin(23.0 * x);
}

void main() {
    vec2 p = gl_FragCoord.xy / resolution.y;
    float pixel = 1.0 / resolution.y;

    vec3 shade = mix(vec3(1.0, 0.65, 0.4), vec3(0.2, 0.2, 0.45), smoothstep(0.4, 1.0, p.y));
    float sun = length(p - vec2(1.15, 0.62));
    shade += 0.35 * exp(-6.0 * sun);
    shade = mix(vec3(1.0, 0.95, 0.8), shade, smoothstep(0.08, 0.08 + pixel, sun));

    for (float layer = 0.0; layer < 5.0; layer++) {
        float x = p.x + 0.03 * time * (layer + 1.0);
        float height = 0.52 - 0.1 * layer + ridge(x, 4.7 * layer);
        vec3 hill = mix(vec3(0.75, 0.45, 0.48), vec3(0.08, 0.07, 0.18), layer / 4.0);
        shade = mix(hill, shade, smoothstep(height, height + 1.5 * pixel, p.y));
    }
    colour = vec4(shade, 1.0);
}
"""

draw_shader(SOURCE)
