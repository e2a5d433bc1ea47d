<mujoco model="cube_stack">
  <include file="table.xml"/>
  <option timestep="0.016666666666666666"/>
  <worldbody>
    <body name="object">
      <freejoint/>
      <geom type="box" size="0.025 0.025 0.025" mass="0.125" rgba="0.91 0.47 0.18 1"/>
    </body>
    <body name="target">
      <freejoint/>
      <geom type="box" size="0.035 0.035 0.035" mass="0.343" rgba="0.12 0.62 0.38 1"/>
    </body>
  </worldbody>
</mujoco>
